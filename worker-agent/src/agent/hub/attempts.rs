//! Goes on with a run whose process was lost: on the same device, or on a like one if its node stays away.
//!
//! Each process that trains for a run is an attempt. It starts from the run's checkpoint, and is told what the
//! watchers have had.

use std::time::Instant;

use derby_protocol::event::Restored;
use derby_protocol::resume::Reported;
use derby_protocol::wire::Reply;
use derby_protocol::{Device, Event, EventKind};
use tracing::{info, warn};

use super::open_run::{OpenRun, Phase};
use super::queue;
use super::state::{Hub, THIS_MACHINE, split_device};
use crate::host::machine;
use crate::host::text::printable;

/// A run fails once its process has crashed this often with no checkpoint between.
const MOST_CRASHES: usize = 3;

/// A run fails once so many attempts in a row have brought it no further. It may be what takes its machine down.
const MOST_VAIN_TRIES: usize = 8;

impl Hub {
    /// Says whether this is the attempt that a run has now, on this node.
    pub(super) fn is_current(&self, node: &str, id: &str, attempt: &str) -> bool {
        self.open.get(id).is_some_and(|run| {
            self.reported(id).is_some()
                && !run.is_interrupted
                && split_device(&run.device).0 == node
                && run.attempt.as_deref() == Some(attempt)
        })
    }

    /// Notes that a run has no process. It gets one as soon as its device is on offer.
    pub(super) fn await_attempt(&mut self, id: &str) {
        if let Some(OpenRun { is_interrupted, phase: Phase::Running { node_lost, .. }, .. }) = self.open.get_mut(id) {
            *is_interrupted = true;
            node_lost.get_or_insert_with(Instant::now);
        }
    }

    /// Takes in that an attempt is over, and fails a run that keeps crashing.
    pub(super) fn end_attempt(&mut self, id: &str, crash: Option<String>) {
        let Some(run) = self.open.get_mut(id) else { return };
        crash.iter().for_each(|cause| warn!(run = id, "run crashed: {}", printable(cause)));
        run.crashes.extend(crash);
        if run.crashes.len() >= MOST_CRASHES {
            // A later crash may be only the first one's consequence.
            let message = format!("{} The run has crashed {MOST_CRASHES} times, and was given up.", run.crashes[0]);
            return self.close(id, EventKind::failed(message));
        }
        self.tell_node(&self.open[id].device, Reply::release(id));
        self.await_attempt(id);
    }

    /// Starts an attempt of each run that lacks one, wherever it can. What the disk refuses waits for a tick.
    pub(super) fn start_attempts(&mut self) {
        let lost = self.open.iter().filter_map(|(id, run)| Some((id.clone(), run.phase.lost_since()?)));
        for (id, since) in lost.collect::<Vec<_>>() {
            let run = &self.open[&id];
            if since.elapsed() > self.limits.short_node_grace() && run.is_resumable() && !self.is_offered(&run.device) {
                self.queues.get_mut(&run.processor).into_iter().for_each(|queue| queue.remove(&id));
                self.move_to_substitute(&id);
            }
            if self.open.get(&id).is_some_and(|run| run.is_interrupted && self.is_offered(&run.device)) {
                self.start_attempt(&id);
            }
        }
    }

    fn start_attempt(&mut self, id: &str) {
        let run = &self.open[id];
        let name = split_device(&run.device).0;
        let is_new = self.reported(id) == Some(0);
        // What an earlier release has trained may not be redone with the same numbers.
        let can_resume = (run.is_resumable() || is_new && run.is_training())
            && self.nodes.get(name).is_some_and(|node| node.takes_checkpoints);
        let steps = run.reported.steps;
        let Ok(vain_tries) = self.store.vain_tries(id, steps) else { return };
        // Nobody expects a paused run to get further.
        let tries = if run.is_paused && run.reported.is_paused { 1 } else { vain_tries + 1 };
        let trouble = if !can_resume && (run.is_uploaded || !is_new) {
            Some(match run.is_training() {
                true => "The node restarted during this run, and an earlier release on it has no checkpoints. Run it again.",
                false => "The node restarted during this run. Run it again.",
            }.into())
        } else {
            (tries > MOST_VAIN_TRIES).then(|| {
                format!(
                    "The run was interrupted {MOST_VAIN_TRIES} times without getting further, and was given up. \
                     If its machine runs out of memory, use a smaller net or batch."
                )
            })
        };
        if let Some(message) = trouble {
            return self.close(id, EventKind::failed(message));
        }
        let attempt = can_resume.then(machine::random_hex::<8>);
        if self.store.begin_attempt(id, attempt.as_deref(), tries, steps).is_ok() {
            if !is_new {
                info!(run = id, device = run.device, steps, "run goes on");
            }
            self.open.entry(id.into()).and_modify(|run| run.attempt = attempt);
            self.take_up(id);
        }
    }

    /// Has a run's node train its present attempt, or report it if it holds it already.
    pub(super) fn take_up(&mut self, id: &str) {
        let Some(run) = self.open.get_mut(id) else { return };
        if let Phase::Running { since, node_lost, .. } = &mut run.phase
            && let Some(lost) = node_lost.take()
            && run.is_interrupted
        {
            // A wait without a process is not time on a device.
            *since += lost.elapsed();
        }
        run.is_interrupted = false;
        let queue = self.queues.entry(run.processor.clone()).or_default();
        if !queue.is_busy() {
            queue.begin(&run.client, id);
        }
        self.assign(id);
    }

    /// Gives a run to another node's device, if one of the same kind and model is free.
    fn move_to_substitute(&mut self, id: &str) {
        let run = &self.open[id];
        let Some(device) = self.substitute_for(run) else { return };
        let Reported { steps: step, evaluated_step, samples, clocks, slept, .. } = run.reported;
        let moved = format!(
            "It moved from {}, which was lost, to {} at step {step}, so it is not ranked.",
            run.device, device.id
        );
        let restored = Restored { step, evaluated_step, samples, clocks, after: None, moved: Some(moved), slept };
        let notice = Event::new(run.next_seq(), EventKind::Restored(restored));
        if self.record(vec![(id.into(), notice)]).is_ok()
            && self.store.set_device(id, &device.id, &device.processor()).is_ok()
            && let Some(run) = self.open.get_mut(id)
        {
            run.processor = device.processor();
            run.device = device.id;
            run.is_interrupted = true;
        }
    }

    fn substitute_for(&self, run: &OpenRun) -> Option<Device> {
        let (lost_node, local_id) = split_device(&run.device);
        // The watchers of an uploaded run must first hear from its own process where it begins.
        let has_begun = !run.is_uploaded || run.reported.moved.is_some();
        let lost = run.reported.trainer.as_ref().filter(|_| has_begun && lost_node != THIS_MACHINE)?;
        let is_free = |device: &Device| {
            let processor = device.processor();
            !self.queues.iter().any(|(other, queue)| queue.is_busy() && queue::compete(other, &processor))
        };
        let nodes = self.nodes.iter().filter(|(name, node)| *name != THIS_MACHINE && node.takes_checkpoints);
        nodes
            .filter_map(|(name, node)| Device::select(&node.devices, &format!("{name}/{local_id}")).ok())
            .find(|device| device.name == lost.name && is_free(device))
    }
}
