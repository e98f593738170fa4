//! Why files cannot be imported, in words for their user.

use std::fmt::Display;
use std::io;

/// A file has gone on past this many bytes.
#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {} GB, unzipped; use a part of the set", .0 / 1_000_000_000)]
pub(super) struct TooLarge(pub u64);

/// Names the file, the row where there is one, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub(super) String);

impl ImportError {
    pub(super) fn at(place: &str, problem: impl Display) -> Self {
        Self(format!("{place}: {problem}"))
    }

    /// Explains a read that has failed at `place`.
    pub(super) fn from_io(place: &str, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::at(place, error),
            io::ErrorKind::Unsupported => Self::still_zipped(place, error),
            io::ErrorKind::UnexpectedEof => Self::at(place, "it is cut short; fetch it again"),
            _ => Self::unreadable(place, error),
        }
    }

    pub(super) fn unreadable(place: &str, error: impl Display) -> Self {
        Self::at(place, format!("it is damaged or cut short ({error}); fetch it again"))
    }

    pub(super) fn still_zipped(place: &str, error: impl Display) -> Self {
        Self::at(place, format!("it cannot be unzipped here ({error}); unzip it yourself, and give its files"))
    }

    /// Explains a failure to write the images down, or to read them back.
    pub(super) fn no_room(error: io::Error) -> Self {
        Self(format!("the images could not be stored ({error}); free some space, or use a part of the set"))
    }
}
