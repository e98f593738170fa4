//! How a child's frames came to an end.

use std::process::ExitStatus;
use std::{fmt, io};

use crate::log::Log;

/// Describes the end of a child. It displays as a few words for a message, such as `exit status: 1`.
#[derive(Debug)]
pub struct Termination {
    pub(crate) cause: Cause,
    pub(crate) log: Log,
}

#[derive(Debug)]
pub(crate) enum Cause {
    Exited(ExitStatus),
    /// The child lives on without its standard output.
    ClosedOutput,
    /// The parent could not take a frame, for example for lack of memory.
    Unreadable(io::Error),
}

impl Termination {
    /// Returns the child's exit code. There is none if a signal has ended it, or if it is still there.
    pub fn code(&self) -> Option<i32> {
        match self.cause {
            Cause::Exited(status) => status.code(),
            Cause::ClosedOutput | Cause::Unreadable(_) => None,
        }
    }

    /// Returns what the child has printed.
    pub fn log(&self) -> &Log {
        &self.log
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.cause {
            Cause::Exited(status) => status.fmt(f),
            Cause::ClosedOutput => f.write_str("it closed its output"),
            Cause::Unreadable(error) => write!(f, "its output could not be read: {error}"),
        }
    }
}
