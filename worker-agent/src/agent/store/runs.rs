//! The table of runs.

use derby_protocol::resume::Reported;
use derby_protocol::wire::{Amendment, RunSummary};
use rusqlite::{OptionalExtension, Row, params};

use super::blob_folder::LEAST_BYTES;
use super::checkpoints::{CheckpointDraft, StoredCheckpoint};
use super::database::{Store, now, page};
use super::error::{Result, no_such_run};

const RUNS_IN_A_PAGE: usize = 50;

/// A page of runs ends with the one whose spec passes this.
const RUNS_PAGE_BYTES: usize = 1 << 20;

/// A run as it is submitted.
pub(crate) struct NewRun<'a> {
    pub id: &'a str,
    pub client: &'a str,
    pub is_guest: bool,
    pub device: &'a str,
    pub processor: &'a str,
    /// The spec, as JSON.
    pub spec: &'a str,
    pub keeps_snapshots: bool,
    pub is_paused: bool,
    /// The uploaded checkpoint that it goes on from.
    pub checkpoint: Option<CheckpointDraft>,
}

/// A run's row.
pub(crate) struct StoredRun {
    pub summary: RunSummary,
    pub client: String,
    pub is_guest: bool,
    pub processor: String,
    pub first_seq: Option<usize>,
    /// What it counts toward a guest's quota.
    pub bytes: u64,
    pub keeps_snapshots: bool,
    /// The ID of its latest attempt.
    pub attempt: Option<String>,
    pub checkpoint: Option<StoredCheckpoint>,
    pub amendment: Option<Amendment>,
    /// The digest of the checkpoint that it was submitted with. The agent cannot vouch for such a run's times.
    pub uploaded: Option<String>,
    pub is_stopping: bool,
}

const SELECT_RUNS: &str =
    "SELECT id, device, iif(is_cancelled, 'cancelled', iif(is_failed, 'failed', state)) AS state, submitted, steps,
    accuracy, spec, client, is_guest, processor, first_seq, runs.bytes AS bytes, is_paused, keeps_snapshots,
    attempt, amendment, uploaded, is_stopping, digest, step, spec_digest, checkpoints.bytes AS checkpoint_bytes,
    (SELECT coalesce(max(seq) + 1, 0) FROM events WHERE events.run = id) AS events
    FROM runs LEFT JOIN checkpoints ON checkpoints.run = id WHERE NOT is_removed";

impl StoredRun {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let mut summary = RunSummary::default();
        summary.run = row.get("id")?;
        summary.device = row.get("device")?;
        summary.state = row.get("state")?;
        summary.paused = row.get("is_paused")? && !summary.has_ended();
        summary.submitted = row.get("submitted")?;
        summary.events = row.get("events")?;
        summary.steps = row.get("steps")?;
        summary.accuracy = row.get("accuracy")?;
        summary.spec = serde_json::from_str(row.get_ref("spec")?.as_str()?).unwrap_or_default();
        let checkpoint = match row.get("digest")? {
            Some(digest) => Some(StoredCheckpoint {
                digest,
                step: row.get("step")?,
                spec_digest: row.get("spec_digest")?,
                bytes: row.get("checkpoint_bytes")?,
            }),
            None => None,
        };
        Ok(Self {
            checkpoint,
            summary,
            client: row.get("client")?,
            is_guest: row.get("is_guest")?,
            processor: row.get("processor")?,
            first_seq: row.get("first_seq")?,
            bytes: row.get("bytes")?,
            keeps_snapshots: row.get("keeps_snapshots")?,
            attempt: row.get("attempt")?,
            amendment: row.get_ref("amendment")?.as_str_or_null()?.and_then(|json| serde_json::from_str(json).ok()),
            uploaded: row.get("uploaded")?,
            is_stopping: row.get("is_stopping")?,
        })
    }
}

impl Store {
    /// Stores a new run as queued.
    pub(crate) fn insert(&mut self, run: NewRun) -> Result<StoredRun> {
        let sql = "INSERT INTO runs (id, client, is_guest, device, processor, spec, keeps_snapshots, is_paused, bytes,
                   submitted, uploaded, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')";
        let bytes = LEAST_BYTES + run.spec.len() as u64;
        let NewRun { id, client, is_guest, device, processor, spec, keeps_snapshots, is_paused, checkpoint } = run;
        let uploaded = checkpoint.as_ref().map(|draft| draft.describe().digest);
        let row = (id, client, is_guest, device, processor, spec, keeps_snapshots, is_paused, bytes, now(), uploaded);
        self.with_checkpoint(id, checkpoint, &Reported::default(), |db| db.execute(sql, row))?;
        self.journal.reserve();
        self.get(id)
    }

    /// Returns a run, if there is one of this ID.
    pub(crate) fn find(&self, id: &str) -> Result<Option<StoredRun>> {
        let mut select = self.db.prepare_cached(&format!("{SELECT_RUNS} AND id = ?"))?;
        Ok(select.query_row([id], StoredRun::from_row).optional()?)
    }

    /// Returns a run, or refuses an unknown ID.
    pub(crate) fn get(&self, id: &str) -> Result<StoredRun> {
        self.find(id)?.ok_or_else(no_such_run)
    }

    /// Returns the runs that have no closing event, oldest first.
    pub(crate) fn unfinished(&self) -> Result<Vec<StoredRun>> {
        let mut select = self.db.prepare(&format!("{SELECT_RUNS} AND ended IS NULL ORDER BY number"))?;
        Ok(select.query_map([], StoredRun::from_row)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Returns a page of one client's runs, or of all, newest first. The device lab's experiments are left out.
    pub(crate) fn list(&self, client: Option<&str>, before: Option<&str>) -> Result<Vec<RunSummary>> {
        let filter = "spec -> 'experiment' IS NULL AND (?1 IS NULL OR client = ?1)
                      AND (?2 IS NULL OR number < (SELECT number FROM runs WHERE id = ?2))";
        let sql = format!("{SELECT_RUNS} AND {filter} ORDER BY number DESC LIMIT {RUNS_IN_A_PAGE}");
        let mut select = self.db.prepare_cached(&sql)?;
        let sized = |row: &Row| Ok((StoredRun::from_row(row)?.summary, row.get_ref("spec")?.as_bytes()?.len()));
        page(select.query_map([client, before], sized)?, RUNS_PAGE_BYTES)
    }

    /// Notes that a run has its device.
    pub(crate) fn begin(&self, id: &str, first_seq: usize) -> Result<()> {
        self.db.execute("UPDATE runs SET state = 'running', first_seq = ? WHERE id = ?", params![first_seq, id])?;
        Ok(())
    }

    /// Notes whether a run is paused. This works on a full disk.
    pub(crate) fn set_paused(&self, id: &str, is_paused: bool) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_paused = ? WHERE id = ?", params![is_paused, id]).map(drop)?)
    }

    /// Notes that a run has had the order `stop`. This works on a full disk.
    pub(crate) fn set_stopping(&self, id: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_stopping = 1 WHERE id = ?", [id]).map(drop)?)
    }

    /// Keeps an amendment for a run that has yet to take it.
    pub(crate) fn set_amendment(&self, id: &str, amendment: &Amendment) -> Result<()> {
        let json = serde_json::to_string(amendment).expect("an amendment has only string keys");
        Ok(self.db.execute("UPDATE runs SET amendment = ? WHERE id = ?", [&json, id]).map(drop)?)
    }

    /// Gives a run another device.
    pub(crate) fn set_device(&self, id: &str, device: &str, processor: &str) -> Result<()> {
        let sql = "UPDATE runs SET device = ?, processor = ? WHERE id = ?";
        Ok(self.db.execute(sql, [device, processor, id]).map(drop)?)
    }

    /// Keeps a failure whose event the disk has no room for, as [`Self::set_cancelled`] does a cancel.
    pub(crate) fn set_failed(&self, id: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_failed = 1 WHERE id = ? AND NOT is_failed", [id]).map(drop)?)
    }

    /// Keeps a cancel whose event the disk has no room for. The hub adds the event once it can, after a restart too.
    pub(crate) fn set_cancelled(&self, id: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_cancelled = 1 WHERE id = ? AND NOT is_cancelled", [id]).map(drop)?)
    }
}
