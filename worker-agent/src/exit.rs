//! The exit statuses that users' scripts rely on.

use std::fmt;

use derby_protocol::EventKind;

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
        if error.is::<BadInput>() { Self::BadInput } else { Self::Failed }
    }
}

/// An error that the user can mend by changing the command or its files.
#[derive(Debug)]
pub(crate) struct BadInput(pub String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}
