//! The names that release 1 offered for launchers and ranks, kept so that programs written against it still compile.
//!
//! Each is a thin layer over `derby_ranks` or [`RankDevice`](crate::RankDevice). Nothing in the product uses them.

use std::sync::atomic::AtomicBool;

use derby_ranks::LaunchedRanks;
pub use derby_ranks::{Launch, Launcher};
use derby_training::EngineError;

pub use crate::device::RankDevice as Seat;
use crate::python::Python;

/// This is rank 0's hold on the other ranks. Dropping it lets them exit.
pub struct Gang {
    _ranks: LaunchedRanks,
}

impl Gang {
    /// Returns once every rank has arrived.
    pub fn gather(launcher: &Launcher) -> Result<Self, EngineError> {
        Self::gather_with_notice(launcher, |_| {})
    }

    /// Does the same as [`gather`](Self::gather), and gives `notify` a message for the user if ranks are late.
    pub fn gather_with_notice(launcher: &Launcher, notify: impl FnOnce(&str)) -> Result<Self, EngineError> {
        Ok(Self { _ranks: LaunchedRanks::gather(launcher, notify)? })
    }
}

/// Serves rank 0's runs on `seat` until it is done, or until shortly after `stop` is set.
pub fn follow(launcher: &Launcher, python: &Python, seat: &Seat, stop: &AtomicBool) -> Result<(), EngineError> {
    follow_with_notice(launcher, python, seat, stop, |_| {})
}

/// Does the same as [`follow`], and gives `notify` a message for the user if rank 0 is late.
pub fn follow_with_notice(
    launcher: &Launcher,
    python: &Python,
    seat: &Seat,
    stop: &AtomicBool,
    notify: impl FnOnce(&str),
) -> Result<(), EngineError> {
    derby_ranks::follow(launcher, python, seat, stop, notify)
}
