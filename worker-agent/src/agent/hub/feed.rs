//! How stored events reach subscribers. Each subscriber is only a cursor, which holds a page at most, so a slow one
//! delays nobody.

use std::sync::Arc;

use anyhow::Result;
use derby_protocol::wire::Refusal;
use tokio::sync::watch;

use super::handle::HubHandle;
use super::tail::Tail;

/// One subscriber's place in a run's events.
pub(crate) struct Feed {
    hub: HubHandle,
    run: String,
    seq: usize,
    /// The run's latest events, until it has ended.
    tail: Option<watch::Receiver<Tail>>,
}

impl Feed {
    /// Subscribes to a run's events from `seq` on.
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

    /// Returns the next page of events, once [`Self::ready`] has returned. It is empty only after the last.
    pub(crate) async fn next(&mut self) -> Result<Vec<Arc<str>>, Refusal> {
        let recent = self.tail.as_ref().map(|tail| match &*tail.borrow() {
            tail @ Tail { trouble: Some(trouble), .. } if self.seq >= tail.next_seq() => Err(trouble.clone()),
            tail => Ok(tail.page(self.seq)),
        });
        let events = match recent.transpose()?.flatten() {
            Some(events) => events,
            None => {
                let run = self.run.clone();
                let seq = self.seq;
                self.hub.call(move |hub| hub.store.events(&run, seq)).await?.into_iter().map(Arc::from).collect()
            }
        };
        self.seq += events.len();
        Ok(events)
    }
}
