//! The error that commands tell apart from all others.

/// An error that the user can mend by changing the command or its files.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub String);
