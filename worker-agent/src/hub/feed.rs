//! How stored events reach subscribers. Each subscriber is only a cursor, so a slow one costs no memory and delays nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use derby_protocol::wire::Refusal;
use tokio::sync::watch;

use super::HubHandle;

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

    /// Waits for the next events. There are none only after the last.
    pub(crate) async fn next(&mut self) -> Result<Vec<Arc<str>>, Refusal> {
        let events = match self.next_in_tail().await? {
            Some(events) => events,
            None => {
                let (run, seq) = (self.run.clone(), self.seq);
                self.hub.call(move |hub| hub.store.events(&run, seq)).await?.into_iter().map(Arc::from).collect()
            }
        };
        self.seq += events.len();
        Ok(events)
    }

    async fn next_in_tail(&mut self) -> Result<Option<Vec<Arc<str>>>, Refusal> {
        let (Some(tail), seq) = (&mut self.tail, self.seq) else { return Ok(None) };
        // The hub drops its end with the closing event, which is still there to read.
        let Ok(tail) = tail.wait_for(|tail| seq < tail.next_seq() || tail.trouble.is_some()).await else {
            return Ok(Some(Vec::new()));
        };
        match &tail.trouble {
            Some(trouble) if seq >= tail.next_seq() => Err(trouble.clone()),
            _ => Ok(seq.checked_sub(tail.first).map(|skip| tail.events.iter().skip(skip).cloned().collect())),
        }
    }
}
