//! A node that accepts no connections: it dials out, and trains what the agent assigns.
//!
//! It has no database. It holds a run's events, blobs and latest checkpoint, in memory and in its outbox, until the
//! agent has them all. So a run outlives a lost connection, and a restart of the agent or of the node.

mod fetcher;
mod held;
mod holdings;
mod lifecycle;
mod outbox;
mod session;

pub(crate) use self::lifecycle::{Departure, offer};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::session::NodeSettings;
