//! Why files cannot be imported, in words for their user.

use std::fmt::Display;
use std::io;

/// A file has gone on past this many bytes.
#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {} GB, unzipped; use a part of the set", .0 / 1_000_000_000)]
pub(super) struct TooLarge(pub u64);

/// Names the file, the row where there is one, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ImportError {
    message: String,
    switch: Option<Switch>,
}

/// Names one of the [`ImportOptions`](crate::ImportOptions), which the command line and the page each offer in their way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Size,
    SkipDamaged,
    LabelColumn,
}

impl ImportError {
    /// Returns the switch that the message asks for, if any.
    #[doc(hidden)]
    pub fn switch(&self) -> Option<Switch> {
        self.switch
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), switch: None }
    }

    pub(super) fn at(place: &str, problem: impl Display) -> Self {
        Self::new(format!("{place}: {problem}"))
    }

    pub(super) fn cured_by(self, switch: Switch) -> Self {
        Self { switch: Some(switch), ..self }
    }

    /// Adds a sentence to the message.
    pub(super) fn and(self, sentence: &str) -> Self {
        Self { message: format!("{}. {sentence}", self.message.trim_end_matches('.')), ..self }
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
        Self::new(format!("the images could not be stored ({error}); free some space, or use a part of the set"))
    }
}
