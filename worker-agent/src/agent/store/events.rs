//! Runs' events, stored as the JSON that clients get.

use derby_protocol::{Event, EventKind};
use rusqlite::{Row, params};

use super::database::{Store, now, page};
use super::error::{Result, no_such_run};

/// A page of events ends with the one that passes this.
pub(crate) const EVENTS_PAGE_BYTES: usize = 32 << 10;

/// What an event takes beside its JSON: its run's ID in the table and in the index.
const EVENT_ROW_BYTES: u64 = 150;

/// Returns what an event counts toward a quota.
pub(crate) fn event_bytes(json_bytes: usize) -> u64 {
    json_bytes as u64 + EVENT_ROW_BYTES
}

impl Store {
    /// Stores all of these or none.
    pub(crate) fn append(&mut self, events: &[(String, Event)]) -> Result<()> {
        let db = self.db.transaction()?;
        let mut ended_checkpoints = 0;
        for of_one_run in events.chunk_by(|a, b| a.0 == b.0) {
            let mut bytes = 0;
            let mut steps = None;
            let mut accuracy = None;
            let mut state = None;
            for (id, event) in of_one_run {
                let json = event.to_json();
                db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute(params![id, event.seq, json])?;
                bytes += event_bytes(json.len());
                match &event.kind {
                    EventKind::Progress(progress) => {
                        steps = Some((progress.first_step as u32).saturating_add(progress.losses.len() as u32))
                    }
                    EventKind::Evaluated(evaluated) => accuracy = Some(evaluated.accuracy()),
                    EventKind::Amended(amended) => {
                        db.execute("UPDATE runs SET spec = ? WHERE id = ?", params![amended.spec.to_string(), id])?;
                    }
                    other => state = other.closing_type().or(state),
                }
            }
            let sql = "UPDATE runs SET bytes = bytes + ?, steps = coalesce(?, steps), accuracy = coalesce(?, accuracy),
                       state = coalesce(?, state), ended = coalesce(?, ended) WHERE id = ?";
            let ended = state.map(|_| now());
            if ended.is_some() {
                ended_checkpoints += db.execute("DELETE FROM checkpoints WHERE run = ?", [&of_one_run[0].0])?;
            }
            db.prepare_cached(sql)?.execute(params![bytes, steps, accuracy, state, ended, of_one_run[0].0])?;
        }
        db.commit()?;
        if ended_checkpoints > 0 {
            self.clear_checkpoints();
        }
        self.journal.reserve();
        Ok(())
    }

    /// Returns a page of a run's events as JSON, from this `seq` on.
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
}
