//! Takes in what nodes report of their runs.

use derby_protocol::wire::Refusal;
use derby_protocol::{Event, EventKind};

use super::state::{Hub, split_device};
use crate::agent::store::{self, BlobDraft, StoreError};

impl Hub {
    /// Records what is new in a node's report, so that sending it twice does no harm.
    pub(super) fn report(
        &mut self,
        node: &str,
        id: &str,
        events: Vec<Event>,
        weights: Option<Result<BlobDraft, StoreError>>,
    ) {
        let Some((run, reported)) =
            self.open.get(id).zip(self.reported(id)).filter(|(run, _)| split_device(&run.device).0 == node)
        else {
            return;
        };
        let digest = weights.iter().flatten().next().map(|draft| draft.digest.clone());
        let mut fresh = Vec::new();
        let mut ended = false;
        for Event { seq, mut kind, .. } in events {
            if seq != reported + fresh.len() || ended {
                continue;
            }
            if let EventKind::Started(started) = &mut kind {
                started.device.id.clone_from(&run.device);
            }
            kind.set_weights(digest.clone());
            ended = kind.is_closing();
            fresh.push((id.to_owned(), Event::new(run.next_seq() + fresh.len(), kind)));
        }
        if let Err(refusal) = self.store_report(id, fresh, weights.filter(|_| ended)) {
            self.close(id, EventKind::failed(refusal.message));
        }
        if self.reported(id).is_none() {
            self.schedule();
        }
    }

    fn store_report(
        &mut self,
        id: &str,
        events: Vec<(String, Event)>,
        weights: Option<Result<BlobDraft, StoreError>>,
    ) -> Result<(), Refusal> {
        let weights = weights.transpose()?;
        if self.open[id].usage.is_some() {
            let events = events.iter().map(|(_, event)| store::event_bytes(event.to_json().len()));
            self.make_room(id, events.chain(weights.as_ref().map(|draft| draft.bytes)).sum())?;
        }
        weights.map(|draft| self.store.keep_weights(id, draft)).transpose()?;
        Ok(self.record(events)?)
    }
}
