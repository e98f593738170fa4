//! Runs, their events and their final weights, in SQLite. Each method is one transaction.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::ensure;
use derby_protocol::wire::{BlobPart, Reason, Refusal, RunSummary};
use derby_protocol::{Event, EventKind};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Lock;

/// Each takes the schema from its index to the next version. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

const RUNS_IN_A_PAGE: usize = 50;
const EVENTS_IN_A_PAGE: usize = 32;

/// A refusal, so that the client whose request failed hears why.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct StoreError(pub Refusal);

type Result<T> = std::result::Result<T, StoreError>;

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let message = format!(
            "The agent cannot use its database ({error}). Its disk may be full: free some space there. What was stored is safe."
        );
        Self(Refusal::new(Reason::Storage, message))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        error.0
    }
}

pub(crate) struct StoredRun {
    pub summary: RunSummary,
    pub client: String,
    pub processor: String,
    pub first_seq: Option<usize>,
}

const SELECT_RUNS: &str = "SELECT id, device, state, submitted, steps, accuracy, spec, client, processor, first_seq,
    (SELECT coalesce(max(seq) + 1, 0) FROM events WHERE run = id) FROM runs";

impl StoredRun {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let mut summary = RunSummary::default();
        (summary.run, summary.device, summary.state) = (row.get(0)?, row.get(1)?, row.get(2)?);
        (summary.submitted, summary.steps, summary.accuracy) = (row.get(3)?, row.get(4)?, row.get(5)?);
        summary.events = row.get(10)?;
        summary.spec = serde_json::from_str(row.get_ref(6)?.as_str()?).unwrap_or_default();
        Ok(Self { summary, client: row.get(7)?, processor: row.get(8)?, first_seq: row.get(9)? })
    }
}

pub(crate) struct Store {
    db: Connection,
    _lock: Lock,
}

impl Store {
    pub(super) fn open(path: &Path, lock: Lock) -> anyhow::Result<Self> {
        let mut db = Connection::open(path)?;
        let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version <= MIGRATIONS.len(),
            "its schema {version} is from a newer Digit Derby; upgrade, or choose another --state-dir"
        );
        // A rollback journal, because WAL needs shared memory, which a network file system lacks.
        db.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        if version == 0 {
            db.pragma_update(None, "auto_vacuum", "FULL")?;
        }
        for (from, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            let transaction = db.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", from + 1)?;
            transaction.commit()?;
        }
        Ok(Self { db, _lock: lock })
    }

    pub(crate) fn insert(
        &self,
        id: &str,
        client: &str,
        device: &str,
        processor: &str,
        spec: &str,
    ) -> Result<StoredRun> {
        let sql = "INSERT INTO runs (id, client, device, processor, spec, state, submitted) VALUES (?, ?, ?, ?, ?, 'queued', ?)";
        self.db.execute(sql, params![id, client, device, processor, spec, now()])?;
        self.get(id)
    }

    pub(crate) fn find(&self, id: &str) -> Result<Option<StoredRun>> {
        Ok(self
            .db
            .prepare_cached(&format!("{SELECT_RUNS} WHERE id = ?"))?
            .query_row([id], StoredRun::from_row)
            .optional()?)
    }

    pub(crate) fn get(&self, id: &str) -> Result<StoredRun> {
        let message = "The agent has no such run. It was never submitted, or has been removed.";
        self.find(id)?.ok_or_else(|| StoreError(Refusal::new(Reason::UnknownRun, message)))
    }

    /// Oldest first.
    pub(crate) fn unfinished(&self) -> Result<Vec<StoredRun>> {
        let mut select = self.db.prepare(&format!("{SELECT_RUNS} WHERE ended IS NULL ORDER BY number"))?;
        Ok(select.query_map([], StoredRun::from_row)?.collect::<rusqlite::Result<_>>()?)
    }

    /// A page of one client's runs, or of all, newest first. The device lab's experiments are left out.
    pub(crate) fn list(&self, client: Option<&str>, before: Option<&str>) -> Result<Vec<RunSummary>> {
        let filter = "spec -> 'experiment' IS NULL AND (?1 IS NULL OR client = ?1)
                      AND (?2 IS NULL OR number < (SELECT number FROM runs WHERE id = ?2))";
        let mut select = self
            .db
            .prepare_cached(&format!("{SELECT_RUNS} WHERE {filter} ORDER BY number DESC LIMIT {RUNS_IN_A_PAGE}"))?;
        Ok(select
            .query_map([client, before], |row| Ok(StoredRun::from_row(row)?.summary))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Notes that a run has its device.
    pub(crate) fn begin(&self, id: &str, first_seq: usize) -> Result<()> {
        self.db.execute("UPDATE runs SET state = 'running', first_seq = ? WHERE id = ?", params![first_seq, id])?;
        Ok(())
    }

    /// Stores all of these or none. `weights` are those of the run that one of them finishes.
    pub(crate) fn append(&mut self, events: &[(String, Event)], weights: Option<&[u8]>) -> Result<()> {
        let db = self.db.transaction()?;
        for (id, event) in events {
            db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute(params![
                id,
                event.seq,
                event.to_json()
            ])?;
            let set = |column: &str, value: &dyn rusqlite::ToSql| {
                db.prepare_cached(&format!("UPDATE runs SET {column} = ? WHERE id = ?"))?
                    .execute(params![value, id])
                    .map(drop)
            };
            match &event.kind {
                EventKind::Progress(progress) => {
                    set("steps", &(progress.first_step as u32).saturating_add(progress.losses.len() as u32))?
                }
                EventKind::Evaluated(evaluated) => set("accuracy", &evaluated.accuracy())?,
                closing if closing.weights().is_some() => {
                    set("weights", &closing.weights())?;
                    for (part, bytes) in weights.unwrap_or_default().chunks(BlobPart::BYTES).enumerate() {
                        db.prepare_cached("INSERT INTO weights VALUES (?, ?, ?)")?.execute(params![id, part, bytes])?;
                    }
                }
                _ => {}
            }
            if let Some(state) = event.kind.closing_type() {
                set("state", &state)?;
                set("ended", &now())?;
            }
        }
        Ok(db.commit()?)
    }

    /// A page of a run's events as JSON, from this `seq` on.
    pub(crate) fn events(&self, id: &str, from: usize) -> Result<Vec<String>> {
        let mut select =
            self.db.prepare_cached("SELECT json FROM events WHERE run = ? AND seq >= ? ORDER BY seq LIMIT ?")?;
        let rows = select
            .query_map(params![id, i64::try_from(from).unwrap_or(i64::MAX), EVENTS_IN_A_PAGE], |row| row.get(0))?;
        let events: Vec<_> = rows.collect::<rusqlite::Result<_>>()?;
        if events.is_empty() {
            self.get(id)?;
        }
        Ok(events)
    }

    pub(crate) fn weights_part(&self, digest: &str, part: usize) -> Result<BlobPart> {
        let sql = "SELECT (SELECT count(*) FROM weights WHERE run = id), bytes FROM runs JOIN weights ON run = id
                   WHERE runs.weights = ? AND part = ? LIMIT 1";
        let read = |row: &Row| Ok(BlobPart::new(digest, part, row.get(0)?, row.get_ref(1)?.as_blob()?));
        let found = self.db.query_row(sql, params![digest, i64::try_from(part).unwrap_or(-1)], read).optional()?;
        found.ok_or_else(|| {
            StoreError(Refusal::new(
                Reason::UnknownRun,
                "The agent has no such blob or part. Its run may have been removed.",
            ))
        })
    }

    pub(crate) fn remove(&self, id: &str) -> Result<()> {
        if !self.get(id)?.summary.has_ended() {
            return Err(StoreError(Refusal::new(Reason::Conflict, "The run has not ended. Cancel it first.")));
        }
        Ok(self.db.execute("DELETE FROM runs WHERE id = ?", [id]).map(drop)?)
    }

    /// Deletes the runs that ended longer ago than this, and says how many.
    pub(crate) fn prune(&self, keep: Duration) -> Result<usize> {
        Ok(self.db.execute("DELETE FROM runs WHERE ended < ?", [now().saturating_sub(keep.as_secs())])?)
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
