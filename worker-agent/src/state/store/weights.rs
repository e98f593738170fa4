//! Runs' final weights: files that are named by their digest, and that go with their last run.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use derby_spec::is_digest;
use rusqlite::params;
use tempfile::NamedTempFile;

use super::{Result, Store, StoreError};
use crate::blob;

/// The folder, for any thread. Only the store names and deletes its files.
#[derive(Clone)]
pub(crate) struct WeightsFolder(pub(super) PathBuf);

/// Weights that are safely on the disk, but that no run has yet.
pub(crate) struct WeightsDraft {
    file: NamedTempFile,
    pub digest: String,
    pub bytes: u64,
}

impl WeightsFolder {
    /// Takes a second or more for a large net.
    pub(crate) fn draft(&self, weights: &[u8]) -> io::Result<WeightsDraft> {
        let mut file = self.new_file()?;
        file.as_file_mut().write_all(weights)?;
        file.as_file().sync_all()?;
        Ok(WeightsDraft { file, digest: blob::digest(weights), bytes: weights.len() as u64 })
    }

    fn new_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.0)?;
        NamedTempFile::new_in(&self.0)
    }

    fn keep(&self, file: NamedTempFile, digest: &str) -> io::Result<()> {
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

impl Store {
    pub(crate) fn weights_folder(&self) -> WeightsFolder {
        self.weights.clone()
    }

    /// Gives a run its weights, ahead of its `finished` event.
    pub(crate) fn keep_weights(&self, id: &str, draft: WeightsDraft) -> Result<()> {
        // The row comes first, so that no crash leaves a file that no run would take along.
        let sql = "UPDATE runs SET weights = ?, bytes = bytes + ? WHERE id = ?";
        self.db.execute(sql, params![draft.digest, draft.bytes, id])?;
        Ok(self.weights.keep(draft.file, &draft.digest)?)
    }

    pub(crate) fn weights_path(&self, digest: &str) -> Result<PathBuf> {
        self.has_weights(digest)?.then(|| self.weights.0.join(digest)).ok_or_else(no_such_blob)
    }

    /// Deletes a hidden run's weights, unless another run has the same.
    pub(super) fn delete_weights(&self, id: &str) -> Result<()> {
        for digest in self.column::<String>("SELECT weights FROM runs WHERE id = ? AND weights NOT NULL", [id])? {
            if is_digest(&digest)
                && !self.has_weights(&digest)?
                && let Err(error) = fs::remove_file(self.weights.0.join(digest))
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

    /// Moves the weights that schema 1 kept in a table into the folder. It can be cut short at any point, and goes on
    /// at the next start. It needs room for one run's weights at a time.
    pub(super) fn move_weights_out(&self) -> Result<()> {
        if !self.db.table_exists(None, "weights")? {
            return Ok(());
        }
        for id in self.column::<String>("SELECT DISTINCT run FROM weights", [])? {
            let digest: String = self.db.query_row("SELECT weights FROM runs WHERE id = ?", [&id], |row| row.get(0))?;
            // A file is whole before its first row goes.
            if !self.weights.0.join(&digest).exists() {
                let mut file = self.weights.new_file()?;
                let mut select = self.db.prepare("SELECT bytes FROM weights WHERE run = ? ORDER BY part")?;
                for part in select.query_map([&id], |row| row.get::<_, Vec<u8>>(0))? {
                    file.as_file_mut().write_all(&part?)?;
                }
                file.as_file().sync_all()?;
                self.weights.keep(file, &digest)?;
            }
            let sql = "DELETE FROM weights WHERE rowid IN (SELECT rowid FROM weights WHERE run = ? ORDER BY part DESC LIMIT 8)";
            while self.db.execute(sql, [&id])? > 0 {}
        }
        Ok(self.db.execute_batch("DROP TABLE weights")?)
    }
}

/// Reads from the file that [`Store::weights_path`] named.
pub(crate) fn read_weights_part(path: &Path, digest: &str, part: usize) -> Result<BlobPart> {
    let file = fs::File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => StoreError(Refusal::new(
            Reason::Storage,
            "The weights are missing from the folder `weights` in the agent's state folder. Restore that from a backup.",
        )),
        _ => error.into(),
    })?;
    blob::part_of(file, digest, part)?.ok_or_else(no_such_blob)
}

fn no_such_blob() -> StoreError {
    StoreError(Refusal::new(Reason::UnknownRun, "The agent has no such blob or part. Its run may have been removed."))
}
