//! What runs, agents and clients say to each other. `docs/protocol.md` describes the JSON.
//!
//! Readers ignore fields and message types that they don't know, so the structs here can grow:
//! build one from its `Default` or constructor.

pub mod catalogue;
mod confusion;
mod device;
pub mod event;
pub mod lab;
mod link;
pub mod race;
mod record;
mod refusal;
pub mod room;
mod sets;
pub mod wire;

pub use confusion::{ConfusionError, ConfusionMatrix};
pub use device::{Device, DeviceId, SelectError};
pub use event::{Event, EventKind};
pub use link::{AgentLink, LinkError};
pub use record::Record;
#[doc(hidden)]
pub use sets::OfferedSet;
