//! The library's blobs while they are being written.
//!
//! Its writer holds a lock on a draft, which the system takes back however the process ends. So any process, on any
//! machine that shares the library, can tell the remains of a crash from an upload that is under way.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

use super::verified;

/// What a draft's name starts with. Like other temporary files, a draft also goes by age, which covers a file system
/// without locks.
const PREFIX: &str = ".tmp-blob-";

pub(super) fn is_draft(name: &str) -> bool {
    name.starts_with(PREFIX)
}

pub(super) fn create(folder: &Path) -> io::Result<NamedTempFile> {
    let draft = NamedTempFile::with_prefix_in(PREFIX, folder)?;
    let _ = draft.as_file().try_lock();
    Ok(draft)
}

/// Stores a draft whose digest was found as it was written.
pub(super) fn keep(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path).map(|file| verified::note(path, &file)).map_err(|error| error.error)
}

pub(super) fn clear_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        // An empty draft may be about to get its lock.
        if entry.file_name().to_str().is_some_and(is_draft)
            && entry.metadata().is_ok_and(|metadata| metadata.len() > 0)
            && File::options().write(true).open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
