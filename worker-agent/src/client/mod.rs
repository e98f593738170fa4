//! Talks to an agent: as a client that races and looks up runs, or as a node that trains for it.

mod connection;
mod dial;
mod identity;
mod link;
pub(crate) mod node;
pub(crate) mod race;
mod retry;
mod runs;
mod submit;
mod trust;

pub(crate) use self::connection::Connection;
pub(crate) use self::identity::identity;
pub(crate) use self::link::{read_link, split_name};
