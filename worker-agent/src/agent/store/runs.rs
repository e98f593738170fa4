//! The table of runs.

use derby_protocol::wire::RunSummary;
use rusqlite::{OptionalExtension, Row, params};

use super::blob_folder::LEAST_BYTES;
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
}

const SELECT_RUNS: &str =
    "SELECT id, device, iif(is_cancelled, 'cancelled', state) AS state, submitted, steps, accuracy,
    spec, client, is_guest, processor, first_seq, bytes, is_paused, keeps_snapshots,
    (SELECT coalesce(max(seq) + 1, 0) FROM events WHERE run = id) AS events
    FROM runs WHERE NOT is_removed";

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
        Ok(Self {
            summary,
            client: row.get("client")?,
            is_guest: row.get("is_guest")?,
            processor: row.get("processor")?,
            first_seq: row.get("first_seq")?,
            bytes: row.get("bytes")?,
            keeps_snapshots: row.get("keeps_snapshots")?,
        })
    }
}

impl Store {
    /// Stores a new run as queued.
    pub(crate) fn insert(&mut self, run: &NewRun) -> Result<StoredRun> {
        let sql =
            "INSERT INTO runs (id, client, is_guest, device, processor, spec, keeps_snapshots, bytes, submitted, state)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')";
        let bytes = LEAST_BYTES + run.spec.len() as u64;
        self.db.execute(
            sql,
            params![
                run.id,
                run.client,
                run.is_guest,
                run.device,
                run.processor,
                run.spec,
                run.keeps_snapshots,
                bytes,
                now()
            ],
        )?;
        self.journal.reserve();
        self.get(run.id)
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

    /// Keeps a cancel whose event the disk has no room for. The hub adds the event once it can, after a restart too.
    pub(crate) fn set_cancelled(&self, id: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_cancelled = 1 WHERE id = ? AND NOT is_cancelled", [id]).map(drop)?)
    }
}
