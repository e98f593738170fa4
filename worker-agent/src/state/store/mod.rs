//! Runs and their events in SQLite, and their final weights in files beside it. No method takes long.

mod error;
mod guests;
mod journal;
mod removal;
mod schema;
mod weights;

use std::collections::VecDeque;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use derby_protocol::wire::{Reason, Refusal, RunSummary};
use derby_protocol::{Event, EventKind};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

pub(crate) use self::error::StoreError;
pub(crate) use self::guests::LEAST_BYTES;
use self::journal::Journal;
pub(crate) use self::weights::{WeightsDraft, WeightsFolder, read_weights_part};
use super::Lock;

const RUNS_IN_A_PAGE: usize = 50;

/// A page of runs ends with the one whose spec passes this.
const RUNS_PAGE_BYTES: usize = 1 << 20;

/// A page of events ends with the one that passes this.
pub(crate) const EVENTS_PAGE_BYTES: usize = 32 << 10;

/// What an event takes beside its JSON: its run's ID in the table and in the index.
const EVENT_ROW_BYTES: u64 = 150;

type Result<T> = std::result::Result<T, StoreError>;

/// What an event counts toward a quota.
pub(crate) fn event_bytes(json_bytes: usize) -> u64 {
    json_bytes as u64 + EVENT_ROW_BYTES
}

/// A run as it is submitted.
pub(crate) struct NewRun<'a> {
    pub id: &'a str,
    pub client: &'a str,
    pub is_guest: bool,
    pub device: &'a str,
    pub processor: &'a str,
    /// As JSON.
    pub spec: &'a str,
}

pub(crate) struct StoredRun {
    pub summary: RunSummary,
    pub client: String,
    pub is_guest: bool,
    pub processor: String,
    pub first_seq: Option<usize>,
    /// What it counts toward a guest's quota.
    pub bytes: u64,
}

const SELECT_RUNS: &str =
    "SELECT id, device, iif(is_cancelled, 'cancelled', state) AS state, submitted, steps, accuracy,
    spec, client, is_guest, processor, first_seq, bytes, is_paused,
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
        })
    }
}

pub(crate) struct Store {
    db: Connection,
    journal: Journal,
    weights: WeightsFolder,
    /// The hidden runs, whose rows have yet to go.
    removed: VecDeque<String>,
    _lock: Lock,
}

impl Store {
    pub(super) fn open(path: &Path, lock: Lock) -> Result<Self> {
        let mut store = Self {
            db: schema::open(path)?,
            journal: Journal::of(path),
            weights: WeightsFolder(path.with_file_name("weights")),
            removed: VecDeque::new(),
            _lock: lock,
        };
        store.weights.clear_drafts();
        store.move_weights_out()?;
        store.removed = store.column("SELECT id FROM runs WHERE is_removed", [])?.into();
        store.journal.reserve();
        Ok(store)
    }

    pub(crate) fn insert(&mut self, run: &NewRun) -> Result<StoredRun> {
        let sql = "INSERT INTO runs (id, client, is_guest, device, processor, spec, bytes, submitted, state)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'queued')";
        let bytes = LEAST_BYTES + run.spec.len() as u64;
        self.db.execute(
            sql,
            params![run.id, run.client, run.is_guest, run.device, run.processor, run.spec, bytes, now()],
        )?;
        self.journal.reserve();
        self.get(run.id)
    }

    pub(crate) fn find(&self, id: &str) -> Result<Option<StoredRun>> {
        let mut select = self.db.prepare_cached(&format!("{SELECT_RUNS} AND id = ?"))?;
        Ok(select.query_row([id], StoredRun::from_row).optional()?)
    }

    pub(crate) fn get(&self, id: &str) -> Result<StoredRun> {
        self.find(id)?.ok_or_else(no_such_run)
    }

    /// The runs that have no closing event, oldest first.
    pub(crate) fn unfinished(&self) -> Result<Vec<StoredRun>> {
        let mut select = self.db.prepare(&format!("{SELECT_RUNS} AND ended IS NULL ORDER BY number"))?;
        Ok(select.query_map([], StoredRun::from_row)?.collect::<rusqlite::Result<_>>()?)
    }

    /// A page of one client's runs, or of all, newest first. The device lab's experiments are left out.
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

    /// This works on a full disk.
    pub(crate) fn set_paused(&self, id: &str, is_paused: bool) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_paused = ? WHERE id = ?", params![is_paused, id]).map(drop)?)
    }

    /// Keeps a cancel whose event the disk has no room for. The hub adds the event once it can, after a restart too.
    pub(crate) fn set_cancelled(&self, id: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE runs SET is_cancelled = 1 WHERE id = ? AND NOT is_cancelled", [id]).map(drop)?)
    }

    /// Stores all of these or none.
    pub(crate) fn append(&mut self, events: &[(String, Event)]) -> Result<()> {
        let db = self.db.transaction()?;
        for of_one_run in events.chunk_by(|a, b| a.0 == b.0) {
            let (mut bytes, mut steps, mut accuracy, mut state) = (0, None, None, None);
            for (id, event) in of_one_run {
                let json = event.to_json();
                db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute(params![id, event.seq, json])?;
                bytes += event_bytes(json.len());
                match &event.kind {
                    EventKind::Progress(progress) => {
                        steps = Some((progress.first_step as u32).saturating_add(progress.losses.len() as u32))
                    }
                    EventKind::Evaluated(evaluated) => accuracy = Some(evaluated.accuracy()),
                    other => state = other.closing_type().or(state),
                }
            }
            let sql = "UPDATE runs SET bytes = bytes + ?, steps = coalesce(?, steps), accuracy = coalesce(?, accuracy),
                       state = coalesce(?, state), ended = coalesce(?, ended) WHERE id = ?";
            let ended = state.map(|_| now());
            db.prepare_cached(sql)?.execute(params![bytes, steps, accuracy, state, ended, of_one_run[0].0])?;
        }
        db.commit()?;
        self.journal.reserve();
        Ok(())
    }

    /// A page of a run's events as JSON, from this `seq` on.
    pub(crate) fn events(&self, id: &str, from: usize) -> Result<Vec<String>> {
        if self.is_being_removed(id) {
            return Err(no_such_run());
        }
        let mut select = self.db.prepare_cached("SELECT json FROM events WHERE run = ? AND seq >= ? ORDER BY seq")?;
        let sized = |row: &Row| Ok((row.get(0)?, row.get_ref(0)?.as_bytes()?.len()));
        let from = i64::try_from(from).unwrap_or(i64::MAX);
        let events = page(select.query_map(params![id, from], sized)?, EVENTS_PAGE_BYTES)?;
        if events.is_empty() {
            self.get(id)?;
        }
        Ok(events)
    }

    /// The first column of a query's rows.
    fn column<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }
}

/// Takes rows, which come with their sizes, until they have `most_bytes` together.
fn page<T>(mut rows: impl Iterator<Item = rusqlite::Result<(T, usize)>>, most_bytes: usize) -> Result<Vec<T>> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < most_bytes
        && let Some((row, size)) = rows.next().transpose()?
    {
        page.push(row);
        bytes += size;
    }
    Ok(page)
}

fn no_such_run() -> StoreError {
    let message = "The agent has no such run. It was never submitted, or has been removed.";
    StoreError(Refusal::new(Reason::UnknownRun, message))
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
