//! What runs, agents and clients say to each other. `docs/protocol.md` describes the JSON.
//!
//! Readers ignore fields and message types that they don't know, so the structs here can grow:
//! build one from its `Default` or constructor.

pub mod catalogue;
#[doc(hidden)]
pub mod certification;
#[doc(hidden)]
pub mod comparison;
mod confusion;
#[doc(hidden)]
pub mod cue;
mod device;
pub mod event;
mod host;
pub mod lab;
mod link;
mod precision;
pub mod race;
mod record;
mod refusal;
#[doc(hidden)]
pub mod repeats;
#[doc(hidden)]
pub mod resume;
pub mod room;
mod sets;
#[doc(hidden)]
pub mod split;
mod spread;
mod standings;
pub mod wire;

pub use confusion::{ConfusionError, ConfusionMatrix};
pub use device::{Device, DeviceId, SelectError};
pub use event::{Event, EventKind};
pub use host::HostRecord;
pub use link::{AgentLink, LinkError};
#[doc(hidden)]
pub use precision::Precision;
pub use record::Record;
#[doc(hidden)]
pub use sets::OfferedSet;
#[doc(hidden)]
pub use spread::Spread;
