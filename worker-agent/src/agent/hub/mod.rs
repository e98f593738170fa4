//! The agent's runs: who may do what, which goes next, and their events. Runs belong to the hub, not to a socket.
//!
//! The hub lives on a thread of its own, with the database, so that a slow disk never stalls a socket.
//! It is the one writer of `seq`, and it stores an event before any subscriber can see it.
//! All clients wait for that thread, so slow work is done beside it (`blobs`) or in small steps (`cleanup`).
//!
//! `state` defines the `Hub`. On it build `record`, then `attempts`, `schedule`, `quota` and `guest_memory`, and then the parts that others
//! call: `requests`, `amendments`, `checkpoints`, `nodes`, `reports`, `workshop` and `deadlines`. Other threads come in
//! through `handle`.

mod amendments;
mod attempts;
mod blobs;
mod caller;
mod checkpoints;
mod cleanup;
mod deadlines;
mod feed;
mod guest_memory;
mod handle;
mod nodes;
mod open_run;
mod pairs;
mod queue;
mod quota;
mod record;
mod reports;
mod requests;
mod schedule;
mod sets;
mod start;
mod state;
mod tail;
mod uploaded;
mod workshop;

pub(super) use self::blobs::Upload;
pub(super) use self::caller::Caller;
pub(super) use self::feed::Feed;
pub(super) use self::handle::HubHandle;
pub(super) use self::requests::Submission;
pub(super) use self::state::{Hub, THIS_MACHINE};
