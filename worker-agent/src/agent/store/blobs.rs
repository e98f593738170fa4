//! Runs' final weights: files that are named by their digest, and that go with their last run.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use derby_spec::is_digest;
use rusqlite::params;

use super::blob_folder::{BlobDraft, BlobFolder};
use super::database::Store;
use super::error::{Result, no_such_blob};

impl Store {
    /// Returns the folder, for work on another thread.
    pub(crate) fn blob_folder(&self) -> BlobFolder {
        self.blobs.clone()
    }

    /// Gives a run its weights, ahead of its `finished` event.
    pub(crate) fn keep_weights(&self, id: &str, draft: BlobDraft) -> Result<()> {
        // The row comes first, so that no crash leaves a file that no run would take along.
        let sql = "UPDATE runs SET weights = ?, bytes = bytes + ? WHERE id = ?";
        self.db.execute(sql, params![draft.digest, draft.bytes, id])?;
        Ok(self.blobs.keep(draft.file, &draft.digest)?)
    }

    /// Returns the file of a blob that some run has.
    pub(crate) fn blob_path(&self, digest: &str) -> Result<PathBuf> {
        self.has_weights(digest)?.then(|| self.blobs.0.join(digest)).ok_or_else(no_such_blob)
    }

    /// Deletes a hidden run's weights, unless another run has the same.
    pub(super) fn delete_weights(&self, id: &str) -> Result<()> {
        for digest in self.column::<String>("SELECT weights FROM runs WHERE id = ? AND weights NOT NULL", [id])? {
            if is_digest(&digest)
                && !self.has_weights(&digest)?
                && let Err(error) = fs::remove_file(self.blobs.0.join(digest))
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error.into());
            }
        }
        Ok(())
    }

    fn has_weights(&self, digest: &str) -> Result<bool> {
        let mut select = self.db.prepare_cached("SELECT 1 FROM runs WHERE weights = ? AND NOT is_removed")?;
        Ok(is_digest(digest) && select.exists([digest])?)
    }
}
