//! The exit statuses that users' scripts rely on.

use derby_protocol::EventKind;
use derby_protocol::wire::{Reason, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Finished = 0,
    Failed = 1,
    BadInput = 2,
    Diverged = 3,
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn of_run(closing: &EventKind) -> Self {
        match closing {
            EventKind::Finished(_) => Self::Finished,
            EventKind::Diverged(_) => Self::Diverged,
            EventKind::Cancelled(_) => Self::Interrupted,
            _ => Self::Failed,
        }
    }

    pub(crate) fn of_error(error: &anyhow::Error) -> Self {
        let mendable = |refusal: &Refusal| !matches!(refusal.reason, Reason::Busy | Reason::Storage | Reason::Version);
        if error.is::<BadInput>() || error.downcast_ref().is_some_and(mendable) { Self::BadInput } else { Self::Failed }
    }
}

/// An error that the user can mend by changing the command or its files.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub String);
