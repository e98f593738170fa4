//! Removes runs. A flag hides a run at once, and its rows then go in steps that are quick and need little journal.

use std::time::Duration;

use derby_protocol::wire::{Reason, Refusal};
use rusqlite::{OptionalExtension, params};

use super::database::{Store, now};
use super::error::{Result, StoreError};

/// The most bytes that one step deletes. The journal takes twice that, since the file's last pages move into the gaps.
const STEP_BYTES: usize = 512 << 10;
const STEP_EVENTS: usize = 128;

/// The most runs that one call of `prune` hides.
const PRUNED_AT_ONCE: usize = 4;

impl Store {
    /// Hides a run that has ended. [`Self::sweep`] then frees its space.
    pub(crate) fn remove(&mut self, id: &str) -> Result<()> {
        if !self.get(id)?.summary.has_ended() {
            return Err(StoreError(Refusal::new(Reason::Conflict, "The run has not ended. Cancel it first.")));
        }
        self.hide(id)
    }

    /// Hides a run whatever its stored state is.
    pub(crate) fn hide(&mut self, id: &str) -> Result<()> {
        self.db.execute("UPDATE runs SET is_removed = 1 WHERE id = ?", [id])?;
        self.removed.push_back(id.to_owned());
        self.clear_checkpoints();
        Ok(())
    }

    /// Hides a few of the runs that ended longer ago than `keep`, and says how many.
    pub(crate) fn prune(&mut self, keep: Duration) -> Result<usize> {
        let sql = "SELECT id FROM runs WHERE ended < ? AND NOT is_removed ORDER BY number LIMIT ?";
        let old: Vec<String> = self.column(sql, params![now().saturating_sub(keep.as_secs()), PRUNED_AT_ONCE])?;
        old.iter().try_for_each(|id| self.hide(id))?;
        Ok(old.len())
    }

    /// Deletes a little of the hidden runs, and returns whether more is left.
    pub(crate) fn sweep(&mut self) -> Result<bool> {
        // In turn, so that a small run does not wait for a large one.
        if let Some(id) = self.removed.front().cloned() {
            self.removed.rotate_left(1);
            if self.delete_some_blobs(&id)? {
                return Ok(true);
            }
            // The journal may have got less room than it asked for.
            if self.delete_step(&id, STEP_EVENTS).or_else(|_| self.delete_step(&id, 1))? {
                self.removed.pop_back();
            }
        }
        Ok(!self.removed.is_empty())
    }

    /// Deletes the run's last events, and with its first the run. Returns whether it is gone.
    fn delete_step(&mut self, id: &str, most_events: usize) -> Result<bool> {
        let sql = "SELECT min(seq) FROM (
            SELECT seq, sum(size) OVER (ORDER BY seq DESC) - size AS later FROM (
                SELECT seq, octet_length(json) AS size FROM events WHERE run = ? ORDER BY seq DESC LIMIT ?))
            WHERE later < ?";
        let first: Option<usize> =
            self.db.query_row(sql, params![id, most_events, STEP_BYTES], |row| row.get(0)).optional()?.flatten();
        match first {
            None | Some(0) => self.db.execute("DELETE FROM runs WHERE id = ?", [id])?,
            Some(first) => self.db.execute("DELETE FROM events WHERE run = ? AND seq >= ?", params![id, first])?,
        };
        Ok(first.is_none_or(|first| first == 0))
    }
}
