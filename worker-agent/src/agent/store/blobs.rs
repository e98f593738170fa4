//! Which run has which blob: its final weights, snapshots and large confusion matrices. A file goes with its last run.

use std::path::PathBuf;

use derby_spec::is_digest;
use rusqlite::params;

use super::blob_folder::{BlobDraft, BlobFolder};
use super::database::Store;
use super::error::{Result, no_such_blob};

/// The most snapshots and confusion matrices that one step of a removal deletes.
const STEP_FILES: usize = 16;

impl Store {
    /// Returns the folder, for work on another thread.
    pub(crate) fn blob_folder(&self) -> BlobFolder {
        self.blobs.clone()
    }

    /// Gives a run its weights, ahead of its `finished` event.
    pub(crate) fn keep_weights(&self, id: &str, draft: BlobDraft) -> Result<()> {
        // The row comes first, so that no crash leaves a file that no run would take along.
        let sql = "UPDATE runs SET weights = ?, bytes = bytes + ? WHERE id = ?";
        self.db.execute(sql, params![draft.digest, draft.counted_bytes(), id])?;
        Ok(self.blobs.keep([(draft.file, draft.digest)])?)
    }

    /// Gives a run a confusion matrix or some snapshots, ahead of the event that names them. Returns the bytes that
    /// this adds to the run, which are none for a blob that it has already.
    pub(crate) fn keep_blobs(&mut self, id: &str, drafts: Vec<BlobDraft>) -> Result<u64> {
        let db = self.db.transaction()?;
        let mut bytes = 0;
        for draft in &drafts {
            let is_new = db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [id, &draft.digest])? > 0;
            bytes += if is_new { draft.counted_bytes() } else { 0 };
        }
        db.execute("UPDATE runs SET bytes = bytes + ? WHERE id = ?", params![bytes, id])?;
        db.commit()?;
        self.blobs.keep(drafts.into_iter().map(|draft| (draft.file, draft.digest)))?;
        Ok(bytes)
    }

    /// Returns the file of a blob that some run has.
    pub(crate) fn blob_path(&self, digest: &str) -> Result<PathBuf> {
        match self.is_in_use(digest)? {
            true => Ok(self.blobs.path_of(digest)),
            false => self.checkpoint_path(digest)?.ok_or_else(no_such_blob),
        }
    }

    /// Deletes some of a hidden run's blobs, and returns whether it has more.
    pub(super) fn delete_some_blobs(&self, id: &str) -> Result<bool> {
        let sql = "SELECT digest FROM blobs WHERE run = ? ORDER BY digest LIMIT ?";
        let others: Vec<String> = self.column(sql, params![id, STEP_FILES])?;
        let weights: Vec<String> = self.column("SELECT weights FROM runs WHERE id = ? AND weights NOT NULL", [id])?;
        // The files go first, so that no crash leaves one that no row names.
        for digest in weights.iter().chain(&others) {
            if is_digest(digest) && !self.is_in_use(digest)? {
                self.blobs.delete(digest)?;
            }
        }
        if let Some(last) = others.last() {
            self.db.execute("DELETE FROM blobs WHERE run = ? AND digest <= ?", [id, last])?;
        }
        Ok(others.len() == STEP_FILES)
    }

    /// Says whether some run that is not hidden has this blob.
    fn is_in_use(&self, digest: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE weights = ?1 AND NOT is_removed
                   UNION ALL SELECT 1 FROM blobs JOIN runs ON id = run WHERE digest = ?1 AND NOT is_removed";
        Ok(is_digest(digest) && self.db.prepare_cached(sql)?.exists([digest])?)
    }
}
