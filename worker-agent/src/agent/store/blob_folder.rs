//! The folder of runs' blobs, in which each file is named by its digest.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use tempfile::NamedTempFile;

use super::error::{Result, StoreError, no_such_blob};
use crate::host::blob;

/// The folder, for any thread. Only the store names and deletes its files.
#[derive(Clone)]
pub(crate) struct BlobFolder(pub(super) PathBuf);

/// A blob that is safely on the disk, but that no run has yet.
pub(crate) struct BlobDraft {
    pub(super) file: NamedTempFile,
    pub digest: String,
    pub bytes: u64,
}

impl BlobFolder {
    /// Takes a second or more for a large net.
    pub(crate) fn draft(&self, weights: &[u8]) -> io::Result<BlobDraft> {
        let mut file = self.new_file()?;
        file.as_file_mut().write_all(weights)?;
        file.as_file().sync_all()?;
        Ok(BlobDraft { file, digest: blob::digest(weights), bytes: weights.len() as u64 })
    }

    pub(super) fn new_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.0)?;
        NamedTempFile::new_in(&self.0)
    }

    pub(super) fn keep(&self, file: NamedTempFile, digest: &str) -> io::Result<()> {
        file.persist(self.0.join(digest)).map_err(|error| error.error)?;
        // The name must be on the disk before the database relies on it. Not every system can open a folder.
        let _ = fs::File::open(&self.0).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Deletes the drafts that a crash has left.
    pub(super) fn clear_drafts(&self) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// Reads from the file that [`Store::blob_path`] named.
pub(crate) fn read_blob_part(path: &Path, digest: &str, part: usize) -> Result<BlobPart> {
    let file = fs::File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => StoreError(Refusal::new(
            Reason::Storage,
            "The weights are missing from the folder `weights` in the agent's state folder. Restore that from a backup.",
        )),
        _ => error.into(),
    })?;
    blob::part_of(file, digest, part)?.ok_or_else(no_such_blob)
}
