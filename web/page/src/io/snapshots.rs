//! The snapshots of the race on the page. They are in memory until their lane leaves the page, and `checkpoints` stores
//! those of a lane that may have to go on after a reload.

use std::cell::RefCell;
use std::collections::BTreeMap;

use js_sys::Array;
use web_sys::Blob;

use crate::race::Lane;

/// What the page has of one snapshot's weights.
#[derive(Clone)]
pub(super) enum Kept {
    Here(Blob),
    OnAgent,
    /// They are a file of the site, beside its recording.
    OnSite,
}

/// The snapshots by their run, and then by their digest.
#[derive(Default)]
pub(super) struct Snapshots(RefCell<BTreeMap<String, BTreeMap<String, Kept>>>);

impl Snapshots {
    /// Notes the snapshots that these lanes have elsewhere, and forgets those of all other runs.
    pub(super) fn follow(&self, lanes: &[Lane]) {
        let mut by_run = self.0.borrow_mut();
        by_run.retain(|run, _| lanes.iter().any(|lane| lane.has_had(run)));
        for lane in lanes {
            let known = by_run.entry(lane.first_run().into()).or_default();
            // The final weights are kept for good, with the race.
            let last = lane.record.closing.as_ref().and_then(|closing| closing.weights());
            for snapshot in lane.snapshots().iter().filter(|snapshot| Some(&*snapshot.digest) != last) {
                let is_elsewhere = lane.is_recording() || lane.agent_at(snapshot.step).is_some();
                if is_elsewhere && !known.contains_key(&snapshot.digest) {
                    known.insert(
                        snapshot.digest.clone(),
                        if lane.is_recording() { Kept::OnSite } else { Kept::OnAgent },
                    );
                }
            }
        }
    }

    /// Takes the snapshots that a worker has sent: their digests, and their weights end to end.
    pub(super) fn receive(&self, run: String, digests: &Array, weights: &Blob) {
        let size = weights.size() / f64::from(digests.length());
        let blobs = digests.iter().zip(0..).filter_map(|(digest, index)| {
            let start = f64::from(index) * size;
            Some((digest.as_string()?, Kept::Here(weights.slice_with_f64_and_f64(start, start + size).ok()?)))
        });
        self.0.borrow_mut().entry(run).or_default().extend(blobs);
    }

    /// Returns what there is of the snapshot with this digest, or `None` if it is no snapshot.
    pub(super) fn find(&self, digest: &str) -> Option<Kept> {
        let by_run = self.0.borrow();
        by_run.values().filter_map(|known| known.get(digest)).max_by_key(|kept| matches!(kept, Kept::Here(_))).cloned()
    }

    /// Keeps a snapshot that has been fetched, and returns it.
    pub(super) fn keep(&self, digest: &str, blob: Blob) -> Blob {
        let mut by_run = self.0.borrow_mut();
        by_run.values_mut().filter_map(|known| known.get_mut(digest)).for_each(|kept| *kept = Kept::Here(blob.clone()));
        blob
    }
}
