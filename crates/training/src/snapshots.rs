//! Decides at which steps a run keeps its weights, and holds them until the host takes them.

use derby_protocol::event::Snapshot;
use derby_spec::{Plan, Weights};

use crate::stopwatch::Stopwatch;

/// The most bytes of the snapshots at a run's planned steps.
const PLANNED_BYTES: usize = 64_000_000;

/// The most bytes of those that pauses and single steps add.
const PAUSED_BYTES: usize = 128_000_000;

/// Two planned steps are at most this part of the run apart.
const WIDEST_GAP_PARTS: usize = 24;

/// Returns the steps after which a run keeps its weights. Each is a third beyond the last, since a net learns most
/// at first. The last step is left out, because its weights are the run's result.
fn planned_steps(total_steps: usize, snapshot_bytes: usize) -> Vec<usize> {
    let widest_gap = total_steps.div_ceil(WIDEST_GAP_PARTS);
    let next = |&step: &usize| Some(step + step.div_ceil(3).min(widest_gap));
    let steps: Vec<_> = std::iter::successors(Some(1), next).take_while(|&step| step < total_steps).collect();
    let count = steps.len().min(PLANNED_BYTES / snapshot_bytes.max(1));
    (0..count).map(|index| steps[(2 * index + 1) * steps.len() / (2 * count)]).collect()
}

/// One run's snapshots.
pub(crate) struct Snapshots {
    planned: Vec<usize>,
    snapshot_bytes: usize,
    paused_bytes_left: usize,
    /// The step of the latest snapshot.
    latest: usize,
    /// Those that the host has yet to get, and their weights end to end.
    held: Vec<Snapshot>,
    held_weights: Vec<u8>,
    /// The least seconds between two handovers, while the run is not paused.
    period: f64,
    since_handover: Stopwatch,
}

impl Snapshots {
    /// Without a period, there are never any.
    pub(crate) fn new(plan: &Plan, period: Option<f64>) -> Self {
        let snapshot_bytes = size_of::<f32>() * plan.spec().graph().weight_count();
        Self {
            planned: period.map(|_| planned_steps(plan.total_steps(), snapshot_bytes)).unwrap_or_default(),
            snapshot_bytes: snapshot_bytes.max(1),
            paused_bytes_left: period.map_or(0, |_| PAUSED_BYTES),
            latest: 0,
            held: Vec::new(),
            held_weights: Vec::new(),
            period: period.unwrap_or_default(),
            since_handover: Stopwatch::start(),
        }
    }

    /// Starts the first period. `latest` is the step of the last snapshot that the host already has, or 0.
    pub(crate) fn begin(&mut self, latest: usize) {
        self.latest = latest;
        self.since_handover = Stopwatch::start();
    }

    /// Returns the planned steps that the next `count` steps reach, once `done` are done.
    pub(crate) fn due(&self, done: usize, count: usize) -> Vec<usize> {
        self.planned.iter().copied().filter(|step| (done + 1..=done + count).contains(step)).collect()
    }

    /// Says whether a run that stands still at this step is to take a snapshot, and if so spends its bytes.
    pub(crate) fn admit_paused(&mut self, step: usize) -> bool {
        let is_admitted = step > self.latest && self.snapshot_bytes <= self.paused_bytes_left;
        self.paused_bytes_left -= if is_admitted { self.snapshot_bytes } else { 0 };
        is_admitted
    }

    pub(crate) fn add(&mut self, snapshot: Snapshot, weights: &Weights) {
        self.latest = snapshot.step;
        let values = weights.to_values();
        // The step before a divergence can leave such weights, and nothing can be shown of them.
        if !values.is_empty() && values.iter().all(|value| value.is_finite()) {
            self.held.push(snapshot);
            self.held_weights.extend(values.into_iter().flat_map(f32::to_le_bytes));
        }
    }

    pub(crate) fn is_handover_due(&self) -> bool {
        self.since_handover.lap().seconds >= self.period
    }

    /// Takes out the snapshots that are held, if there are any, with their weights.
    pub(crate) fn take(&mut self) -> Option<(Vec<Snapshot>, Vec<u8>)> {
        (!self.held.is_empty()).then(|| {
            self.since_handover = Stopwatch::start();
            (std::mem::take(&mut self.held), std::mem::take(&mut self.held_weights))
        })
    }
}

#[cfg(test)]
mod tests {
    use derby_dataset::BUILT_IN;
    use derby_spec::presets;

    use super::*;

    fn snapshots(preset: &str) -> Snapshots {
        Snapshots::new(&Plan::among(presets::named(preset).unwrap().spec(), BUILT_IN).unwrap(), Some(0.0))
    }

    #[test]
    fn the_steps_are_dense_at_first_and_never_far_apart() {
        let first_race = planned_steps(314, 110_000);
        assert_eq!(first_race[..13], [1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 62]);
        assert_eq!(first_race.len(), 30);
        for total in [1, 2, 7, 314, 9380, 10_000_000] {
            let steps = [vec![0], planned_steps(total, 4), vec![total]].concat();
            let is_near = |pair: &[usize]| (1..=total.div_ceil(24)).contains(&(pair[1] - pair[0]));
            assert!(steps.len() < 80 && steps.windows(2).all(is_near), "{steps:?}");
        }
    }

    #[test]
    fn a_large_net_gets_few_of_either_kind() {
        for (preset, planned, paused) in [("pytorch-cnn", 13, 26), ("resnet18", 1, 2), ("resnet50", 0, 1)] {
            let mut snapshots = snapshots(preset);
            assert_eq!(snapshots.planned.len(), planned, "{preset}");
            assert_eq!((1..100).filter(|&step| snapshots.admit_paused(step)).count(), paused, "{preset}");
        }
    }
}
