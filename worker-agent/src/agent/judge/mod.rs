//! Finds a leaderboard entry's accuracy, in a child process that has limits on its time and its memory.

pub(crate) mod child;
mod job;
mod tickets;

pub(crate) use self::job::{Job, WeightsFile};
pub(crate) use self::tickets::{Judge, Ticket};
