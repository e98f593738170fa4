//! Why files cannot be imported, in words for their user.

use std::fmt::Display;
use std::io;

use derby_spec::limits;

/// One file may have this many bytes, zipped or unzipped. EMNIST's largest CSV has 1.4 GB.
pub(super) const MOST_FILE_BYTES: u64 = 2_000_000_000;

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
            io::ErrorKind::FileTooLarge => Self::too_large(place),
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

    pub(super) fn too_large(name: &str) -> Self {
        let gigabytes = MOST_FILE_BYTES / 1_000_000_000;
        Self::at(name, format!("it is over the limit of {gigabytes} GB, unzipped; use a part of the set"))
    }

    pub(super) fn too_many(place: &str) -> Self {
        Self::at(place, format!("this takes the set over the limit of {} images; use a part of it", limits::IMAGES))
    }
}
