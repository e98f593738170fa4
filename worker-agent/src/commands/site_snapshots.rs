//! The snapshots of a site's recording. Each is a file, which the page fetches only to show it.

use std::cell::RefCell;

use derby_protocol::event::{Snapshot, Snapshots};
use derby_protocol::{Event, EventKind, Record};
use derby_spec::Weights;

use crate::host::blob;

/// The files of one recording's snapshots, each with its name.
#[derive(Default)]
pub(super) struct SnapshotFiles(RefCell<Vec<(String, Vec<u8>)>>);

impl SnapshotFiles {
    /// Takes the weights of some snapshots, end to end, and fills in their digests.
    pub(super) fn keep(&self, snapshots: &mut [Snapshot], weights: &[u8]) {
        for (own, snapshot) in weights.chunks(weights.len() / snapshots.len()).zip(snapshots) {
            snapshot.digest = blob::digest(own);
            self.0.borrow_mut().push((Snapshot::file_name(&snapshot.digest), own.to_vec()));
        }
    }

    /// Adds the final weights as one more snapshot, since no agent has them. A net that was too large for any other
    /// gets none.
    pub(super) fn add_last(&self, events: &mut Vec<Event>, weights: &Weights) {
        let record: Record = events.iter().cloned().collect();
        let Some(closing) = events.pop_if(|_| !self.0.borrow().is_empty()) else { return };
        let Record { train_seconds, eval_seconds, .. } = record;
        let mut snapshots =
            vec![Snapshot { step: record.losses.len(), train_seconds, eval_seconds, digest: String::new() }];
        self.keep(&mut snapshots, &weights.to_bytes());
        events.push(Event::new(closing.seq, EventKind::Snapshots(Snapshots { snapshots })));
        events.push(Event::new(closing.seq + 1, closing.kind));
    }

    pub(super) fn into_files(self) -> Vec<(String, Vec<u8>)> {
        self.0.into_inner()
    }
}
