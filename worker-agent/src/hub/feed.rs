//! How stored events reach subscribers. Each subscriber is only a cursor, which holds a page at most, so a slow one delays nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use derby_protocol::wire::Refusal;
use tokio::sync::watch;

use super::HubHandle;
use crate::state::store::EVENTS_PAGE_BYTES;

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

    /// A page of events from `seq` on, or `None` if that one is no longer here.
    fn page(&self, seq: usize) -> Option<Vec<Arc<str>>> {
        let mut bytes = 0;
        let events = self.events.iter().skip(seq.checked_sub(self.first)?).take_while(|event| {
            let has_room = bytes < EVENTS_PAGE_BYTES;
            bytes += event.len();
            has_room
        });
        Some(events.cloned().collect())
    }
}

pub(crate) struct Feed {
    hub: HubHandle,
    run: String,
    seq: usize,
    /// `None` once the run has ended.
    tail: Option<watch::Receiver<Tail>>,
}

impl Feed {
    pub(crate) async fn open(hub: &HubHandle, run: &str, seq: usize) -> Result<Self, Refusal> {
        let id = run.to_owned();
        let tail = hub.call(move |hub| match hub.open.get(&id) {
            Some(run) => Ok(Some(run.tail.subscribe())),
            None => hub.store.get(&id).map(|_| None),
        });
        Ok(Self { tail: tail.await?, hub: hub.clone(), run: run.to_owned(), seq })
    }

    /// Waits until [`Self::next`] has something to say. It holds no event meanwhile.
    pub(crate) async fn ready(&mut self) {
        if let Some(tail) = &mut self.tail {
            // The hub drops its end with the closing event, which is still there to read.
            let _ = tail.wait_for(|tail| self.seq < tail.next_seq() || tail.trouble.is_some()).await;
        }
    }

    /// After [`Self::ready`], the next page of events. It is empty only after the last.
    pub(crate) async fn next(&mut self) -> Result<Vec<Arc<str>>, Refusal> {
        let recent = self.tail.as_ref().map(|tail| match &*tail.borrow() {
            tail @ Tail { trouble: Some(trouble), .. } if self.seq >= tail.next_seq() => Err(trouble.clone()),
            tail => Ok(tail.page(self.seq)),
        });
        let events = match recent.transpose()?.flatten() {
            Some(events) => events,
            None => {
                let (run, seq) = (self.run.clone(), self.seq);
                self.hub.call(move |hub| hub.store.events(&run, seq)).await?.into_iter().map(Arc::from).collect()
            }
        };
        self.seq += events.len();
        Ok(events)
    }
}
