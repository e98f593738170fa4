//! Joins the events of a run that started from a lane's checkpoint to those that the lane has.

use derby_protocol::{Event, EventKind, Record};
use serde::{Deserialize, Serialize};

/// How far such a run's events have come. It numbers them from 0, and knows nothing of the lane's pause.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Splice {
    pub next_seq: usize,
    has_paused: bool,
}

impl Splice {
    /// Takes the run's next event, and returns what that adds to the lane which has this record.
    pub(super) fn join(&mut self, event: Event, record: &Record) -> Vec<EventKind> {
        if event.seq != self.next_seq {
            return Vec::new();
        }
        self.next_seq += 1;
        self.has_paused |= event.kind == EventKind::Paused;
        match event.kind {
            EventKind::Queued(_) | EventKind::Started(_) => Vec::new(),
            EventKind::Paused if record.paused => Vec::new(),
            // It was resumed before it had said that it is paused, so it will not say that either.
            EventKind::Progress(_) if record.paused && !self.has_paused => vec![EventKind::Resumed, event.kind],
            kind => vec![kind],
        }
    }
}
