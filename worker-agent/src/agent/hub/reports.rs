//! Takes in what nodes report of their runs.

use derby_protocol::event::{Snapshot, Started};
use derby_protocol::wire::Refusal;
use derby_protocol::{Event, EventKind, HostRecord};

use super::open_run::OpenRun;
use super::state::{Hub, THIS_MACHINE, split_device};
use crate::agent::store::{self, BlobDraft, StoreError};
use crate::host::runner::confusion_digest;

/// What has been written to the disk of a report's blob.
pub(super) enum Drafts {
    None,
    One(Result<BlobDraft, StoreError>),
    /// One for each snapshot of the report's last event, or none if the disk refused any.
    Snapshots(Vec<BlobDraft>),
}

/// A blob that came with a report, by what it is to its run.
enum ReportedBlob {
    Weights(BlobDraft),
    Confusion(BlobDraft),
}

impl ReportedBlob {
    /// Tells what a blob is: a confusion matrix if one of the report's evaluations names it, and otherwise weights.
    fn of(draft: BlobDraft, events: &[Event]) -> Self {
        let is_named = events.iter().any(|event| confusion_digest(&event.kind) == Some(&draft.digest));
        if is_named { Self::Confusion(draft) } else { Self::Weights(draft) }
    }

    /// Says whether this is the blob of this event.
    fn belongs_to(&self, event: &EventKind) -> bool {
        match self {
            Self::Weights(_) => event.is_closing(),
            Self::Confusion(draft) => confusion_digest(event) == Some(&draft.digest),
        }
    }

    fn draft(&self) -> &BlobDraft {
        let (Self::Weights(draft) | Self::Confusion(draft)) = self;
        draft
    }
}

impl Hub {
    /// Records what is new in a node's report, so that sending it twice does no harm.
    pub(super) fn report(&mut self, node: &str, id: &str, events: Vec<Event>, drafts: Drafts) {
        let is_its_run =
            self.open.get(id).is_some_and(|run| split_device(&run.device).0 == node && !run.is_interrupted);
        let Some(reported) = self.reported(id).filter(|_| is_its_run) else { return };
        let (blob, mut snapshots) = match drafts {
            Drafts::None => (Ok(None), Vec::new()),
            Drafts::One(draft) => (draft.map(|draft| Some(ReportedBlob::of(draft, &events))), Vec::new()),
            Drafts::Snapshots(drafts) => (Ok(None), drafts),
        };
        let last_seq = events.last().map(|event| event.seq);
        let mut fresh = fresh_events(events, reported);
        for (seq, kind) in (reported..).zip(&mut fresh) {
            if let EventKind::Snapshots(event) = kind {
                let drafts = if Some(seq) == last_seq { std::mem::take(&mut snapshots) } else { Vec::new() };
                self.keep_snapshots(id, &mut event.snapshots, drafts);
            }
        }
        if !fresh.is_empty()
            && let Err(refusal) = blob.map_err(Refusal::from).and_then(|blob| self.store_report(id, fresh, blob))
        {
            self.close(id, EventKind::failed(refusal.message));
        }
        if self.reported(id).is_none() {
            self.schedule();
        }
    }

    /// Stores and names the snapshots of one event, or else leaves it with none. A run never fails for their sake.
    fn keep_snapshots(&mut self, id: &str, snapshots: &mut Vec<Snapshot>, drafts: Vec<BlobDraft>) {
        snapshots.truncate(drafts.len());
        snapshots.iter_mut().zip(&drafts).for_each(|(snapshot, draft)| snapshot.digest.clone_from(&draft.digest));
        let has_room = self.has_room_for_snapshots(id, drafts.iter().map(BlobDraft::counted_bytes).sum());
        let Some(Ok(bytes)) = has_room.then(|| self.store.keep_blobs(id, drafts)) else { return snapshots.clear() };
        if let Some(usage) = self.open.get_mut(id).and_then(|run| run.usage.as_mut()) {
            // What the run has reserved stays for its events and its result.
            usage.stored += bytes;
            usage.reserved += bytes;
        }
    }

    /// Gives a run's device and machine the names that clients know them by, and keeps from a guest what is private.
    fn present(&self, started: &mut Started, run: &OpenRun) {
        started.device.id.clone_from(&run.device);
        if let Some(host) = started.hosts.first_mut() {
            let node = split_device(&run.device).0;
            host.name = if node == THIS_MACHINE { &self.name } else { node }.into();
        }
        if let [host] = &started.hosts[..] {
            started.ranks.iter_mut().for_each(|rank| rank.host.clone_from(&host.name));
        }
        if run.usage.is_some() {
            started.hosts.iter_mut().for_each(HostRecord::hide_from_guest);
        }
    }

    /// Stores a blob, and then the events. So an event names only a blob that can be fetched.
    fn store_report(&mut self, id: &str, fresh: Vec<EventKind>, blob: Option<ReportedBlob>) -> Result<(), Refusal> {
        let run = &self.open[id];
        let blob = blob.filter(|blob| fresh.iter().any(|kind| blob.belongs_to(kind)));
        let mut events = Vec::new();
        for (seq, mut kind) in (run.next_seq()..).zip(fresh) {
            let digest = blob.as_ref().filter(|blob| blob.belongs_to(&kind)).map(|blob| blob.draft().digest.clone());
            match &mut kind {
                EventKind::Started(started) => self.present(started, run),
                EventKind::Evaluated(evaluated) => evaluated.confusion_digest = digest,
                other => other.set_weights(digest),
            }
            events.push((id.to_owned(), Event::new(seq, kind)));
        }
        if run.usage.is_some() {
            let events = events.iter().map(|(_, event)| store::event_bytes(event.to_json().len()));
            self.make_room(id, events.chain(blob.as_ref().map(|blob| blob.draft().counted_bytes())).sum())?;
        }
        match blob {
            Some(ReportedBlob::Weights(draft)) => self.store.keep_weights(id, draft)?,
            Some(ReportedBlob::Confusion(draft)) => {
                let bytes = self.store.keep_blobs(id, vec![draft])?;
                if let Some(usage) = self.open.get_mut(id).and_then(|run| run.usage.as_mut()) {
                    usage.stored += bytes;
                }
            }
            None => {}
        }
        Ok(self.record(events)?)
    }
}

/// Returns the events that follow the first `reported` without a gap, up to a closing one.
fn fresh_events(events: Vec<Event>, reported: usize) -> Vec<EventKind> {
    let mut fresh = Vec::<EventKind>::new();
    for event in events {
        if event.seq == reported + fresh.len() && !fresh.last().is_some_and(EventKind::is_closing) {
            fresh.push(event.kind);
        }
    }
    fresh
}
