//! Bounds what guests store: each alone, and all together, since a guest chooses its own identity.
//!
//! A run reserves what it will need when it is submitted, so that it is refused then, and not after hours.

use std::sync::{Arc, Weak};

use derby_protocol::ConfusionMatrix;
use derby_protocol::wire::{Reason, Refusal};
use derby_spec::{DataSize, Plan};

use super::caller::Caller;
use super::state::{Hub, Reservation};
use crate::agent::store::{self, LEAST_BYTES};

const MEGABYTE: u64 = 1_000_000;

/// What a run that outgrows its reservation adds to it, beyond its present need.
const SLACK_BYTES: u64 = 64 << 10;

/// Estimates the bytes that a run will store. The events that come by the clock are left out, and are counted as they
/// come.
pub(super) fn estimate(plan: &Plan) -> u64 {
    /// The size of a `progress` or `evaluated` event, without its lists.
    const EVENT_JSON_BYTES: usize = 160;
    const LOSS_BYTES: u64 = 12;
    let spec = plan.spec();
    let data = plan.data();
    let evaluation = 2 * store::event_bytes(EVENT_JSON_BYTES) + confusion_bytes(data);
    // The spec is in the run's row, in `started` and with the weights.
    let specs = 3 * spec.to_json().len() as u64;
    let events = plan.most_evaluations() as u64 * evaluation + plan.total_steps() as u64 * LOSS_BYTES;
    LEAST_BYTES + specs + events + 4 * spec.parameters()
}

/// Estimates what one confusion matrix takes, in its event or as a blob.
fn confusion_bytes(data: DataSize) -> u64 {
    /// A blob's header, and the digest in its event.
    const BLOB_BYTES: u64 = 128;
    /// A cell of a blob: its label, its prediction and its count.
    const CELL_BYTES: u64 = 12;
    let cells = (data.classes as u64).pow(2);
    if data.classes <= ConfusionMatrix::MOST_CLASSES_IN_EVENT as usize {
        // Each count has a digit and a comma, and few have more digits.
        2 * cells + cells.min(data.test as u64 / 10)
    } else {
        (BLOB_BYTES + CELL_BYTES * cells.min(data.test as u64)).max(LEAST_BYTES)
    }
}

impl Hub {
    pub(super) fn reserve_upload(&mut self, client: String, bytes: u64) -> Result<Arc<Reservation>, Refusal> {
        self.uploads.retain(|upload| upload.strong_count() > 0);
        self.check_quota(&client, bytes, "The upload", "Use a smaller data set or net")?;
        let reservation = Arc::new(Reservation { client, bytes });
        self.uploads.push(Arc::downgrade(&reservation));
        Ok(reservation)
    }

    /// Counts the file of an upload that can be resumed at its full size. Unlike a reservation, that outlasts the connection.
    pub(super) fn reserve_partial(&mut self, client: &str, file: &str, bytes: u64) -> Result<(), Refusal> {
        if !self.store.uploads()?.iter().any(|counted| counted == file) {
            self.reserve_upload(client.into(), bytes)?;
            self.store.note_upload(client, file, bytes)?;
        }
        Ok(())
    }

    pub(super) fn check_run_quota(&self, caller: &Caller, bytes: u64) -> Result<(), Refusal> {
        if !caller.is_guest() {
            return Ok(());
        }
        self.check_quota(&caller.client, bytes, "The run", "Use fewer evaluations or a smaller net")
    }

    pub(super) fn check_checkpoint_quota(&self, client: &str, bytes: u64) -> Result<(), Refusal> {
        self.check_quota(client, bytes, "The checkpoint", "Use a smaller net")
    }

    /// Makes sure that a run may store this much more.
    pub(super) fn make_room(&mut self, id: &str, bytes: u64) -> Result<(), Refusal> {
        let Some((client, usage)) = self.open.get(id).and_then(|run| Some((&run.client, run.usage.as_ref()?))) else {
            return Ok(());
        };
        if usage.stored + bytes > usage.reserved {
            let reserved = usage.stored + bytes + SLACK_BYTES;
            let more = reserved - usage.reserved.max(usage.stored);
            self.check_quota(client, more, "The rest of the run", "Use fewer epochs")?;
            self.open
                .get_mut(id)
                .into_iter()
                .flat_map(|run| &mut run.usage)
                .for_each(|usage| usage.reserved = reserved);
        }
        Ok(())
    }

    /// Says whether a run may store this much of snapshots. They take only from the first half of a quota, so that
    /// they never cost a guest a run.
    pub(super) fn has_room_for_snapshots(&self, id: &str, bytes: u64) -> bool {
        let Some(run) = self.open.get(id).filter(|run| run.usage.is_some()) else { return true };
        let quotas = [self.limits.max_guest_storage, self.limits.max_all_guests_storage];
        let fits = |(used, quota): (u64, u32)| used + bytes <= u64::from(quota) * MEGABYTE / 2;
        self.guests_use(&run.client).is_ok_and(|used| used.into_iter().zip(quotas).all(fits))
    }

    /// Returns the bytes that one guest has stored or reserved, and those of all guests.
    fn guests_use(&self, client: &str) -> Result<[u64; 2], Refusal> {
        let [mut own, mut all] = self.store.guests_bytes(client)?;
        let runs = self.open.values().filter_map(|run| {
            let usage = run.usage.as_ref()?;
            Some((run.client == client, usage.reserved.saturating_sub(usage.stored)))
        });
        let uploads =
            self.uploads.iter().filter_map(Weak::upgrade).map(|upload| (upload.client == client, upload.bytes));
        for (is_own, reserved) in runs.chain(uploads) {
            own += if is_own { reserved } else { 0 };
            all += reserved;
        }
        Ok([own, all])
    }

    fn check_quota(&self, client: &str, bytes: u64, what: &str, cure: &str) -> Result<(), Refusal> {
        let [own, all] = self.guests_use(client)?;
        for (used, quota, whose, flag) in [
            (own, self.limits.max_guest_storage, "a guest", "--max-guest-storage"),
            (all, self.limits.max_all_guests_storage, "all guests together", "--max-all-guests-storage"),
        ] {
            let left = (u64::from(quota) * MEGABYTE).saturating_sub(used);
            if bytes > left {
                let [needed, left] = [bytes, left].map(|bytes| bytes as f64 / MEGABYTE as f64);
                let message = format!(
                    "{what} needs {needed:.2} MB on the agent, and {left:.2} MB are left of the {quota} MB for {whose}. \
                     {cure}, remove earlier runs, or ask the agent's owner to raise {flag}."
                );
                return Err(Refusal::new(Reason::Limit, message));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_reserved_by_its_test_samples_and_not_by_its_classes() {
        let mut all_different = ConfusionMatrix::new(1000);
        (0..50_000).for_each(|sample| all_different.add(sample / 50, sample % 50));
        let largest = all_different.to_bytes().len() as u64;
        assert!((largest..largest + 1000).contains(&confusion_bytes(DataSize::new(1, 50_000, 1000))));
    }
}
