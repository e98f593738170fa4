//! Remembers that a large blob matches its digest, so that it is not read whole before each run.
//!
//! A record beside the blob has its size and its time of change. Whatever writes to the blob outdates the record.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::host::blob;
use crate::host::json_file::JsonFile;

/// What a record's name has after its blob's.
pub(super) const EXTENSION: &str = "verified";

const VERSION: u32 = 1;

/// A large blob is marked as used at most this often. Two processes that did so at once could outdate its record.
const TOUCH_EVERY: Duration = Duration::from_hours(1);

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    bytes: u64,
    modified: SystemTime,
}

impl Record {
    /// Returns `None` for a blob that is small enough to check before each run.
    fn of(file: &File) -> Option<Self> {
        let metadata = file.metadata().ok().filter(|metadata| blob::is_large(metadata.len()))?;
        Some(Self { bytes: metadata.len(), modified: metadata.modified().ok()? })
    }
}

fn record_file(path: &Path) -> JsonFile {
    JsonFile::new(path.with_extension(EXTENSION), VERSION)
}

/// Says whether the blob at `path`, which is open as `file`, is as it was when it was verified.
pub(super) fn is_verified(path: &Path, file: &File) -> bool {
    Record::of(file).is_some_and(|now| record_file(path).read::<Record>().is_ok_and(|then| then == now))
}

/// Records that a blob matches its digest. A failure costs only another check.
pub(super) fn note(path: &Path, file: &File) {
    Record::of(file).inspect(|record| drop(record_file(path).replace(record)));
}

pub(super) fn forget(path: &Path) {
    let _ = fs::remove_file(path.with_extension(EXTENSION));
}

/// Marks a blob as used, which its time of change stands for, and keeps its record in step.
pub(super) fn touch(path: &Path, file: &File) {
    if Record::of(file).is_some_and(|record| record.modified.elapsed().unwrap_or_default() < TOUCH_EVERY) {
        return;
    }
    let was_verified = is_verified(path, file);
    if file.set_modified(SystemTime::now()).is_ok() && was_verified {
        note(path, file);
    }
}
