//! The latest events of an open run, which spare most subscribers the database.

use std::collections::VecDeque;
use std::sync::Arc;

use derby_protocol::wire::Refusal;

use crate::agent::store::EVENTS_PAGE_BYTES;

/// A subscriber that is further behind reads from the database.
const TAIL_EVENTS: usize = 16;

/// The latest stored events of a run that has not ended, as JSON.
#[derive(Default)]
pub(super) struct Tail {
    /// The `seq` of the first of `events`.
    first: usize,
    events: VecDeque<Arc<str>>,
    /// The run is over, but its closing event could not be stored.
    pub trouble: Option<Refusal>,
}

impl Tail {
    pub(super) fn starting_at(first: usize) -> Self {
        Self { first, ..Self::default() }
    }

    pub(super) fn next_seq(&self) -> usize {
        self.first + self.events.len()
    }

    pub(super) fn push(&mut self, event: String) {
        self.events.push_back(event.into());
        if self.events.len() > TAIL_EVENTS {
            self.events.pop_front();
            self.first += 1;
        }
    }

    /// Returns a page of events from `seq` on, or `None` if that one is no longer here.
    pub(super) fn page(&self, seq: usize) -> Option<Vec<Arc<str>>> {
        let mut bytes = 0;
        let events = self.events.iter().skip(seq.checked_sub(self.first)?).take_while(|event| {
            let has_room = bytes < EVENTS_PAGE_BYTES;
            bytes += event.len();
            has_room
        });
        Some(events.cloned().collect())
    }
}
