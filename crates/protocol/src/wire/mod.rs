//! The JSON messages on an agent's WebSocket at `/ws`.

mod attempt;
mod blob;
mod control;
mod hello;
mod reply;
mod request;
mod status;

#[doc(hidden)]
pub use self::attempt::Attempt;
pub use self::blob::BlobPart;
#[doc(hidden)]
pub use self::control::Amendment;
pub use self::control::Control;
pub use self::hello::{Hello, Join, Role, VERSION, Welcome};
pub use self::reply::Reply;
pub use self::request::Request;
pub use self::status::{Queue, RunSummary, Status, Transfer};
pub use crate::refusal::{Reason, Refusal};

/// An agent sends something at least this often, so that a client can tell a dead link from a quiet one.
pub const HEARTBEAT_SECONDS: u64 = 1;
