//! The ranks that share one run, on one host or on several. A rank is one process with one device.
//!
//! An engine sends its requests to a [`RankGroup`], and says with a [`RankProgram`] what each rank runs. This crate
//! knows nothing of the requests, except that `close` is the last one and that a reply with an `error` is a failure.
//!
//! A [`Launcher`] such as `mpirun` starts this program once for each rank. Rank 0 then gathers the [`LaunchedRanks`],
//! and every other rank calls [`follow`]. For each run, rank 0's side calls [`summon`] to connect them to its group.
//!
//! This crate serves Digit Derby's own crates, and is not offered to other programs.

mod connection;
mod follower;
mod group;
mod launcher;
mod leader;
mod local;
mod message;
mod socket;

pub use follower::follow;
pub use group::RankGroup;
pub use launcher::{Launch, Launcher};
pub use leader::{LaunchedRanks, RemoteRank, summon};
pub use local::RankProgram;
