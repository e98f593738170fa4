//! A node that accepts no connections: it dials out, and trains what the agent assigns.
//!
//! It has no database. It holds a run's events until the agent has stored the last, so a run
//! outlives a lost connection, and a restart of the agent too.

mod fetcher;
mod holdings;
mod lifecycle;
mod session;

pub(crate) use self::lifecycle::{Departure, offer};
pub(crate) use self::session::NodeSettings;
