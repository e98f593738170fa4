//! A folder of runs' blobs, in which each file is named by its digest. Checkpoints have one, and `weights` has the rest.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use tempfile::NamedTempFile;

use super::error::{Result, StoreError, no_such_blob};
use crate::host::blob;

/// What a run, a blob or an upload counts toward a quota at the least, for its rows and its blocks.
pub(crate) const LEAST_BYTES: u64 = 4096;

/// The folder, for any thread. Only the store names and deletes its files.
#[derive(Clone)]
pub(crate) struct BlobFolder(pub(super) PathBuf);

/// A blob that is written, but that no run has yet.
pub(crate) struct BlobDraft {
    pub(super) file: NamedTempFile,
    pub digest: String,
    bytes: u64,
}

impl BlobDraft {
    /// Returns what the blob counts toward a quota.
    pub(crate) fn counted_bytes(&self) -> u64 {
        self.bytes.max(LEAST_BYTES)
    }
}

impl BlobFolder {
    /// Writes and hashes a blob. That takes a second or more for a large net.
    pub(crate) fn draft(&self, bytes: &[u8]) -> io::Result<BlobDraft> {
        let draft = self.draft_unsynced(bytes)?;
        draft.file.as_file().sync_all()?;
        Ok(draft)
    }

    /// Writes and hashes so many snapshots, which come end to end.
    ///
    /// It does not wait for the disk, which would hold up the run's events. So a power cut can damage the latest
    /// snapshots, and whoever fetches one checks its digest.
    pub(crate) fn draft_snapshots(&self, bytes: &[u8], count: usize) -> io::Result<Vec<BlobDraft>> {
        let size = bytes.len().checked_div(count).filter(|&size| size > 0 && size * count == bytes.len());
        bytes.chunks(size.ok_or(ErrorKind::InvalidData)?).map(|own| self.draft_unsynced(own)).collect()
    }

    fn draft_unsynced(&self, bytes: &[u8]) -> io::Result<BlobDraft> {
        let mut file = self.new_file()?;
        file.as_file_mut().write_all(bytes)?;
        Ok(BlobDraft { file, digest: blob::digest(bytes), bytes: bytes.len() as u64 })
    }

    /// Returns where the blob of this digest is, or would be.
    pub(crate) fn path_of(&self, digest: &str) -> PathBuf {
        self.0.join(digest)
    }

    pub(super) fn new_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.0)?;
        NamedTempFile::new_in(&self.0)
    }

    /// Gives each file its digest as its name.
    pub(super) fn keep(&self, files: impl IntoIterator<Item = (NamedTempFile, String)>) -> io::Result<()> {
        for (file, digest) in files {
            file.persist(self.0.join(digest)).map_err(|error| error.error)?;
        }
        // A name must be on the disk before the database relies on it. Not every system can open a folder.
        let _ = fs::File::open(&self.0).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Deletes a blob's file, if it is still there.
    pub(super) fn delete(&self, digest: &str) -> io::Result<()> {
        match fs::remove_file(self.0.join(digest)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            deleted => deleted,
        }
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
