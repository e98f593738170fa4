//! One lane of a race. A browser's and an agent's are the same thing here: a run's events.

use derby_protocol::event::Snapshot;
use derby_protocol::race::LaneLog;
use derby_protocol::wire::{Control, Request};
use derby_protocol::{Device, Event, EventKind, Record};

use super::amendment::LaneSpec;
use super::placement::{Place, Placement};
use crate::agents::RunState;
use crate::shell::{BrowserEngine, Effect};

/// How far the page has got with starting a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Launch {
    Waiting,
    /// It has been started or submitted. A submission may have been lost on the way.
    Sent,
    /// The agent lacks its data or weights. It is submitted again when they have been sent.
    Uploading,
    Accepted,
}

pub(crate) struct Lane {
    pub name: String,
    /// The number that picks its colour.
    pub index: usize,
    /// Its run's ID.
    pub run: String,
    /// Where it runs, or `None` for a lane that could not run at all.
    pub placement: Option<Placement>,
    pub events: Vec<Event>,
    pub record: Record,
    pub launch: Launch,
    /// Whether its agent is out of reach.
    pub disconnected: bool,
    /// Whether it trained while another lane used the same processor.
    pub shared: bool,
    /// The spec that its run has.
    pub own: LaneSpec,
    /// See [`Lane::snapshots`]. A replay leaves them as they are.
    pub snapshots: Vec<Snapshot>,
    /// Whether the weights that its `snapshots` events name can still be had. A browser lane's go with their page.
    pub has_snapshots: bool,
}

impl Lane {
    pub(crate) fn new(name: String, index: usize, run: String, placement: Option<Placement>) -> Self {
        Self {
            name,
            index,
            run,
            has_snapshots: placement.is_some(),
            placement,
            events: Vec::new(),
            record: Record::default(),
            launch: Launch::Waiting,
            disconnected: false,
            shared: false,
            own: LaneSpec::default(),
            snapshots: Vec::new(),
        }
    }

    /// Adds the run's next event. It ignores an event that it has already, and any after the end.
    pub(crate) fn apply(&mut self, event: Event) {
        if event.seq == self.record.next_seq && !self.has_ended() {
            self.record.apply(event.clone());
            if self.placement.is_some() {
                self.own.apply(&event.kind);
            }
            self.add_snapshots(&event.kind);
            self.events.push(event);
        }
    }

    /// Returns the steps at which its weights can be had, in order. After its end, the last are its final weights.
    ///
    /// Each digest is that of a blob in this browser, or else on the lane's agent. Step 0 has none.
    pub(crate) fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    fn add_snapshots(&mut self, event: &EventKind) {
        let Record { train_seconds, eval_seconds, ref losses, .. } = self.record;
        if let Some(digest) = event.weights().filter(|_| !losses.is_empty()) {
            self.snapshots.retain(|snapshot| snapshot.step < losses.len());
            self.snapshots.push(Snapshot { step: losses.len(), train_seconds, eval_seconds, digest: digest.into() });
        } else if let EventKind::Snapshots(event) = event
            && self.has_snapshots
        {
            for snapshot in &event.snapshots {
                if snapshot.step > self.snapshots.last().map_or(0, |last| last.step) {
                    self.snapshots.push(snapshot.clone());
                }
            }
        }
    }

    /// Returns its events for a race file. In them a run that was amended has had its last spec from the start.
    pub(super) fn log(&self) -> LaneLog {
        let mut events = self.events.clone();
        for event in &mut events {
            if let (EventKind::Started(started), Some(latest)) = (&mut event.kind, &self.record.started) {
                started.clone_from(latest);
            }
        }
        LaneLog::new(&self.name, self.shared, events)
    }

    /// Ends a run that can no longer speak for itself.
    pub(crate) fn close(&mut self, closing: EventKind) {
        self.append(closing);
    }

    pub(crate) fn append(&mut self, kind: EventKind) {
        self.apply(Event::new(self.record.next_seq, kind));
    }

    pub(crate) fn control(&self, control: Control) -> Effect {
        match self.agent() {
            Some(agent) => Effect::Send(agent.into(), Request::control(&self.run, control)),
            None => Effect::ControlWorker { run: self.run.clone(), control },
        }
    }

    /// Estimates the time to its end, from its pace so far.
    pub(crate) fn seconds_left(&self, total_steps: usize) -> Option<f64> {
        let done = self.record.losses.len();
        (done > 1 && !self.has_ended())
            .then(|| self.record.seconds() * total_steps.saturating_sub(done) as f64 / done as f64)
    }

    pub(crate) fn engine(&self) -> Option<BrowserEngine> {
        if let Place::Browser(engine) = self.placement.as_ref()?.place { Some(engine) } else { None }
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.placement.as_ref().is_some_and(|placement| matches!(placement.place, Place::Recording(_)))
    }

    pub(crate) fn has_worker(&self) -> bool {
        self.placement.is_some() && self.agent().is_none()
    }

    /// Returns its agent's address.
    pub(crate) fn agent(&self) -> Option<&str> {
        if let Place::Agent(address) = &self.placement.as_ref()?.place { Some(address) } else { None }
    }

    /// Returns the device that the run says it runs on, or until then the one that was offered.
    pub(crate) fn device(&self) -> Option<&Device> {
        self.record
            .started
            .as_ref()
            .map(|started| &started.device)
            .or(self.placement.as_ref().map(|placement| &placement.device))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.record.closing.is_some()
    }

    /// Returns whether more events can be expected of it.
    pub(crate) fn is_live(&self) -> bool {
        !self.has_ended() && !self.disconnected
    }

    pub(crate) fn is_at_work(&self) -> bool {
        self.is_live() && self.launch != Launch::Waiting
    }

    /// Returns whether `other` is at work on the processor that this lane needs.
    pub(crate) fn is_blocked_by(&self, other: &Self) -> bool {
        let must_wait = self
            .placement
            .as_ref()
            .zip(other.placement.as_ref())
            .is_some_and(|(ours, theirs)| ours.must_take_turns_with(theirs));
        self.run != other.run && other.is_at_work() && must_wait
    }

    pub(crate) fn state(&self) -> RunState {
        match self.record.closing.as_ref().and_then(RunState::after) {
            Some(closing) => closing,
            None if self.disconnected => RunState::Disconnected,
            None if self.record.paused => RunState::Paused,
            None if self.record.started.is_some() => RunState::Running,
            None if self.record.position.is_some() => RunState::Queued,
            None if self.launch == Launch::Waiting => RunState::Waiting,
            None => RunState::Starting,
        }
    }
}
