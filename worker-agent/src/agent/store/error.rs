//! Why the store failed, with the cure that fits the cause.

use std::io;

use derby_protocol::wire::{Reason, Refusal};
use rusqlite::{Error, ErrorCode};

use crate::host::files;

/// A refusal, so that the client whose request failed hears why.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct StoreError(pub Refusal);

const FULL: &str = "Its disk is full: remove runs, or free some space there. What was stored is safe.";

// SQLite gives one code for all of these.
const WRITE_FAILED: &str = "Its disk may be full or failing, or its user may be over a quota or `ulimit -f`. \
                            Remove runs, or check those.";

const CANNOT_OPEN: &str = "It could not open a file. Check its limit on open files (`ulimit -n`), and that it may \
                           create files in its state folder.";

const DAMAGED: &str = "The file runs.sqlite in its state folder is damaged. Stop the agent, and restore that file from \
                       a backup, or move it away to start with no runs.";

fn cure(error: &Error) -> &'static str {
    let code = match error {
        Error::SqliteFailure(failure, _) => failure,
        Error::FromSqlConversionFailure(..) | Error::InvalidColumnType(..) | Error::Utf8Error(..) => return DAMAGED,
        _ => return "Start the agent again.",
    };
    match code.code {
        ErrorCode::DiskFull => FULL,
        ErrorCode::SystemIoFailure if code.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_READ => {
            "Its disk could not be read. Check that disk, or its mount."
        }
        ErrorCode::SystemIoFailure => WRITE_FAILED,
        ErrorCode::CannotOpen => CANNOT_OPEN,
        ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => DAMAGED,
        ErrorCode::ReadOnly | ErrorCode::PermissionDenied => {
            "It may not write to runs.sqlite, or that file was moved. Check its state folder, and start it again."
        }
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => "Another program has runs.sqlite open. Close that one.",
        ErrorCode::OutOfMemory => "Its machine is out of memory. End other programs there.",
        _ => "Start the agent again.",
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        Self(Refusal::new(Reason::Storage, format!("The agent cannot use its database ({error}). {}", cure(&error))))
    }
}

/// Beside the database, the store has only files of weights.
impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let message =
            format!("The agent cannot use a run's weights ({error}). On its machine, {}.", files::cure(&error));
        Self(Refusal::new(Reason::Storage, message))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        error.0
    }
}

pub(super) type Result<T> = std::result::Result<T, StoreError>;

pub(super) fn no_such_run() -> StoreError {
    let message = "The agent has no such run. It was never submitted, or has been removed.";
    StoreError(Refusal::new(Reason::UnknownRun, message))
}

pub(super) fn no_such_blob() -> StoreError {
    StoreError(Refusal::new(Reason::UnknownRun, "The agent has no such blob or part. Its run may have been removed."))
}
