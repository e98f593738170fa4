//! The exit statuses that users' scripts rely on.

use derby_protocol::EventKind;
use derby_protocol::race::LaneLog;
use derby_protocol::wire::{Reason, Refusal};

use crate::host::error::BadInput;
use crate::host::signals::INTERRUPTED_STATUS;

/// How a command ended.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Finished = 0,
    Failed = 1,
    BadInput = 2,
    Diverged = 3,
    Interrupted = INTERRUPTED_STATUS,
}

impl Exit {
    /// Returns the status for a run that ended with this event.
    pub(crate) fn of_run(closing: &EventKind) -> Self {
        match closing {
            EventKind::Finished(_) => Self::Finished,
            EventKind::Diverged(_) => Self::Diverged,
            EventKind::Cancelled(_) => Self::Interrupted,
            _ => Self::Failed,
        }
    }

    /// Returns the status of the lane that ended worst. A lane that someone else cancelled counts as failed.
    pub(crate) fn of_lanes<'a>(lanes: impl IntoIterator<Item = &'a LaneLog>) -> Self {
        let exits: Vec<_> =
            lanes.into_iter().filter_map(|lane| lane.events.last()).map(|event| Self::of_run(&event.kind)).collect();
        match () {
            () if exits.iter().any(|exit| matches!(exit, Self::Failed | Self::Interrupted)) => Self::Failed,
            () if exits.contains(&Self::Diverged) => Self::Diverged,
            () => Self::Finished,
        }
    }

    /// Returns the status for an error: bad input if the user can mend it, and otherwise a failure.
    pub(crate) fn of_error(error: &anyhow::Error) -> Self {
        let mendable = |refusal: &Refusal| !matches!(refusal.reason, Reason::Busy | Reason::Storage | Reason::Version);
        if error.is::<BadInput>() || error.downcast_ref().is_some_and(mendable) { Self::BadInput } else { Self::Failed }
    }
}
