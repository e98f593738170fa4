//! Decides which run goes next on each processor, and tells everyone where they stand.

use std::time::{Duration, Instant};

use derby_protocol::event::Queued;
use derby_protocol::resume::Reported;
use derby_protocol::wire::{self, Attempt, Control, Reply};
use derby_protocol::{Event, EventKind};
use tokio::sync::watch;
use tracing::info;

use super::open_run::{OpenRun, Phase, Usage};
use super::queue;
use super::state::{Hub, split_device};
use super::tail::Tail;
use crate::agent::store::StoredRun;

/// A node that has asked for no part for this long has given its blob up.
const FETCH_SHOWN_FOR: Duration = Duration::from_secs(5);

impl Hub {
    /// Puts a stored run in its processor's queue. `reserved` is the room that a guest's run may count on.
    pub(super) fn admit(&mut self, run: StoredRun, reported: Reported, reserved: u64) {
        let StoredRun { summary, client, is_guest, processor, first_seq, bytes, keeps_snapshots, .. } = run;
        let queue = self.queues.entry(processor.clone()).or_default();
        let phase = match first_seq {
            None => {
                queue.push(&client, &summary.run);
                Phase::Queued(None)
            }
            Some(first_seq) => {
                queue.begin(&client, &summary.run);
                // What it has trained before the restart counts toward its time limit.
                let spent = Duration::try_from_secs_f64(reported.clocks.train_seconds + reported.clocks.eval_seconds);
                let now = Instant::now();
                let since = spent.ok().and_then(|spent| now.checked_sub(spent)).unwrap_or(now);
                Phase::Running { first_seq, since, node_lost: Some(now) }
            }
        };
        let arrival = self.open.values().map(|run| run.arrival + 1).max().unwrap_or_default();
        let tail = watch::Sender::new(Tail::starting_at(summary.events));
        self.open.insert(
            summary.run,
            OpenRun {
                client,
                device: summary.device,
                processor,
                arrival,
                spec: summary.spec,
                tail,
                phase,
                is_paused: summary.paused,
                keeps_snapshots,
                is_stopping: run.is_stopping,
                amendment: run.amendment,
                reported,
                attempt: run.attempt,
                checkpoint: run.checkpoint,
                checkpoint_refusal: None,
                is_interrupted: false,
                crashes: Vec::new(),
                is_uploaded: run.uploaded.is_some(),
                waiting: Vec::new(),
                usage: is_guest.then_some(Usage { stored: bytes, reserved }),
            },
        );
    }

    /// Gives each free processor its next run, and tells the others where they stand. What the disk refuses waits for a
    /// tick.
    pub(super) fn schedule(&mut self) {
        self.start_attempts();
        let mut moves = Vec::new();
        for processor in self.queues.keys().cloned().collect::<Vec<_>>() {
            if let Some(id) = self.next_on(&processor).filter(|id| self.may_begin(id)) {
                self.begin(&id);
            }
            let order = self.queues[&processor].order().into_iter().zip(1..);
            moves.extend(order.filter(
                |(id, position)| !matches!(self.open[id].phase, Phase::Queued(Some(told)) if told == *position),
            ));
        }
        let events = moves.iter().map(|(id, position)| {
            (id.clone(), Event::new(self.open[id].next_seq(), EventKind::Queued(Queued::new(*position))))
        });
        if !moves.is_empty() && self.record(events.collect()).is_ok() {
            for (id, position) in moves {
                self.open.entry(id).and_modify(|run| run.phase = Phase::Queued(Some(position)));
            }
        }
        self.queues.retain(|_, queue| queue.is_busy() || !queue.order().is_empty());
        self.publish_status();
    }

    fn next_on(&self, processor: &str) -> Option<String> {
        self.queues[processor].order().into_iter().find(|id| self.is_offered(&self.open[id].device))
    }

    /// Says whether a run may have its processors now. A group of devices has a queue of its own, which shares
    /// processors with others. Among those, the run that came first goes first.
    fn may_begin(&self, id: &str) -> bool {
        let run = &self.open[id];
        let mut rivals = self.queues.iter().filter(|(processor, _)| queue::compete(processor, &run.processor));
        !self.waits_for_first_half(id)
            && rivals.all(|(processor, queue)| {
                !queue.is_busy() && self.next_on(processor).is_none_or(|next| self.open[&next].arrival >= run.arrival)
            })
    }

    fn begin(&mut self, id: &str) {
        let Some(run) = self.open.get_mut(id) else { return };
        let first_seq = run.next_seq();
        if self.store.begin(id, first_seq).is_ok() {
            run.phase = Phase::Running { first_seq, since: Instant::now(), node_lost: None };
            self.queues.entry(run.processor.clone()).or_default().begin(&run.client, id);
            info!(run = id, device = run.device, "run started");
            self.await_attempt(id);
            self.start_attempts();
        }
    }

    pub(super) fn assign(&self, id: &str) {
        if let Some((run, from)) = self.open.get(id).zip(self.reported(id)) {
            let assign = if run.is_paused { Reply::assign_paused } else { Reply::assign };
            let assign = assign(id, split_device(&run.device).1, run.spec.clone(), from);
            let attempt = run.attempt.clone().map(|attempt| Attempt {
                id: attempt,
                checkpoint_seconds: self.limits.checkpoint_every.as_secs_f64(),
                checkpoint: run.checkpoint.as_ref().map(|kept| kept.digest.clone()),
                is_uploaded: run.is_uploaded,
                reported: run.reported.clone(),
            });
            self.tell_node(&run.device, assign.with_snapshots(run.keeps_snapshots).with_attempt(attempt));
            self.pass_on_amendment(id);
            // For a node that holds the run already, and may have missed an order.
            self.tell_node(
                &run.device,
                Reply::control(id, if run.is_paused { Control::Pause } else { Control::Resume }),
            );
            if run.is_stopping {
                self.tell_node(&run.device, Reply::control(id, Control::Stop));
            }
        }
    }

    /// Sends a running run's latest amendment, if it has one, to its node.
    pub(super) fn pass_on_amendment(&self, id: &str) {
        if let Some(OpenRun { device, amendment: Some(amendment), .. }) = self.open.get(id) {
            self.tell_node(device, Reply::Amend { run: id.into(), amendment: amendment.clone() });
        }
    }

    pub(super) fn publish_status(&self) {
        let devices = self.devices();
        let queues = devices.iter().map(|device| {
            let mut shown = wire::Queue::default();
            let own = device.processor();
            for (_, queue) in self.queues.iter().filter(|(processor, _)| queue::compete(processor, &own)) {
                shown.busy |= queue.is_busy();
                shown.waiting += queue.order().len();
            }
            let fetched = self.nodes.get(split_device(&device.id).0).and_then(|node| node.fetched);
            shown.fetching = fetched.filter(|(_, when)| when.elapsed() < FETCH_SHOWN_FOR).map(|(transfer, _)| transfer);
            shown
        });
        let mut latest = self.status.borrow().clone();
        latest.queues = queues.collect();
        latest.devices = devices;
        self.status.send_if_modified(|status| std::mem::replace(status, latest) != *status);
    }
}
