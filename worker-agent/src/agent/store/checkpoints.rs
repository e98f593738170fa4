//! What it takes to go on with a run: its latest checkpoint, its attempt, and the sum of its events.

use std::path::PathBuf;

use derby_protocol::Event;
use derby_protocol::resume::Reported;
use derby_protocol::wire::{Reason, Refusal};
use derby_training::Checkpoint;
use rusqlite::{Connection, params};

use super::blob_folder::{BlobDraft, BlobFolder};
use super::database::Store;
use super::error::{Result, StoreError};
use crate::host::files;

/// A run's latest checkpoint.
#[derive(Clone)]
pub(crate) struct StoredCheckpoint {
    pub digest: String,
    pub step: usize,
    pub spec_digest: String,
    /// What it counts toward a guest's quota.
    pub bytes: u64,
}

/// A checkpoint that is written, but that no run has yet.
pub(crate) struct CheckpointDraft {
    blob: BlobDraft,
    step: usize,
    spec_digest: String,
}

impl CheckpointDraft {
    /// Writes and hashes a checkpoint, of which it reads only the header. That takes a second or more for a large net.
    pub(crate) fn write(folder: &BlobFolder, bytes: &[u8]) -> Result<Self> {
        let unreadable =
            |error| StoreError(Refusal::new(Reason::Malformed, format!("The checkpoint is of no use: {error}.")));
        let (spec, step) = Checkpoint::peek(bytes).map_err(unreadable)?;
        Ok(Self { blob: folder.draft(bytes)?, step, spec_digest: spec.digest() })
    }

    /// Returns what the checkpoint will be once it is kept.
    pub(crate) fn describe(&self) -> StoredCheckpoint {
        let Self { blob, step, spec_digest } = self;
        StoredCheckpoint {
            digest: blob.digest.clone(),
            step: *step,
            spec_digest: spec_digest.clone(),
            bytes: blob.counted_bytes(),
        }
    }
}

impl Store {
    /// Returns the folder, for work on another thread.
    pub(crate) fn checkpoint_folder(&self) -> BlobFolder {
        self.checkpoints.clone()
    }

    /// Gives a run a checkpoint in place of its last, and forgets its tries. `reported` sums up its events so far.
    pub(crate) fn keep_checkpoint(&mut self, id: &str, draft: CheckpointDraft, reported: &Reported) -> Result<()> {
        self.with_checkpoint(id, Some(draft), reported, |db| db.execute("UPDATE runs SET tries = 0 WHERE id = ?", [id]))
    }

    /// Makes a change, and gives a run its checkpoint in the same transaction.
    pub(super) fn with_checkpoint(
        &mut self,
        id: &str,
        draft: Option<CheckpointDraft>,
        reported: &Reported,
        change: impl FnOnce(&Connection) -> rusqlite::Result<usize>,
    ) -> Result<()> {
        let Some(CheckpointDraft { blob, step, spec_digest }) = draft else { return Ok(change(&self.db).map(drop)?) };
        let reported = serde_json::to_string(reported).expect("the sum has only string keys");
        let row = (id, blob.digest.clone(), step, spec_digest, blob.counted_bytes(), reported);
        // The file comes first, so that the row never names one that is not there.
        self.checkpoints.keep([(blob.file, blob.digest)])?;
        let stored = self.db.transaction().and_then(|db| {
            change(&db)?;
            db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)", row)?;
            db.commit()
        });
        self.clear_checkpoints();
        Ok(stored?)
    }

    /// Returns the file of a checkpoint that some run has.
    pub(crate) fn checkpoint_path(&self, digest: &str) -> Result<Option<PathBuf>> {
        let is_kept = self.db.prepare_cached("SELECT 1 FROM checkpoints WHERE digest = ?")?.exists([digest])?;
        Ok(is_kept.then(|| self.checkpoints.path_of(digest)))
    }

    /// Deletes the checkpoints that no unfinished run has. What it cannot delete goes at the next call.
    pub(super) fn clear_checkpoints(&self) {
        let sql = "SELECT digest FROM checkpoints JOIN runs ON id = run
                   WHERE ended IS NULL AND NOT (is_removed OR is_cancelled OR is_failed)";
        let Ok(kept) = self.column::<String>(sql, []) else { return };
        for (name, _) in files::list(&self.checkpoints.0) {
            if derby_spec::is_digest(&name) && !kept.contains(&name) {
                let _ = self.checkpoints.delete(&name);
            }
        }
    }

    /// Sums up a run's events. It reads only those since the run's checkpoint.
    pub(crate) fn reported(&self, id: &str) -> Result<Reported> {
        let kept = self.column::<String>("SELECT reported FROM checkpoints WHERE run = ?", [id])?.pop();
        let mut reported: Reported = kept.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let mut select = self.db.prepare("SELECT json FROM events WHERE run = ? AND seq >= ? ORDER BY seq")?;
        for json in select.query_map(params![id, reported.next_seq], |row| row.get::<_, String>(0))? {
            serde_json::from_str::<Event>(&json?).iter().for_each(|event| reported.apply(event));
        }
        Ok(reported)
    }

    /// Returns how many attempts in a row have brought a run neither a checkpoint nor a step beyond these.
    pub(crate) fn vain_tries(&self, id: &str, steps: usize) -> Result<usize> {
        let sql = "SELECT iif(tried_step < ?, 0, tries) FROM runs WHERE id = ?";
        Ok(self.db.query_row(sql, params![steps, id], |row| row.get(0))?)
    }

    /// Notes a run's next attempt, which follows so many reported steps. A node that takes no checkpoints has none.
    pub(crate) fn begin_attempt(&self, id: &str, attempt: Option<&str>, tries: usize, steps: usize) -> Result<()> {
        let sql = "UPDATE runs SET attempt = ?, tries = ?, tried_step = ? WHERE id = ?";
        Ok(self.db.execute(sql, params![attempt, tries, steps, id]).map(drop)?)
    }
}
