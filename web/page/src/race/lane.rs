//! One lane of a race. A browser's and an agent's are the same thing here: a run's events.

use derby_protocol::event::Snapshot;
use derby_protocol::race::LaneLog;
use derby_protocol::resume::Reported;
use derby_protocol::wire::{Control, Request};
use derby_protocol::{Device, Event, EventKind, Record};
use serde::{Deserialize, Serialize};

use super::amendment::LaneSpec;
use super::placement::{Place, Placement};
use super::splice::Splice;
use crate::agents::RunState;
use crate::shell::{BrowserEngine, Effect};
use crate::ui::format;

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

/// A run that a lane had before it moved.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leg {
    run: String,
    placement: Option<Placement>,
    /// The steps that were done when it ended.
    steps: usize,
    /// The name of the lane to whose device it moved.
    to: String,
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
    /// Those whose weights went with an earlier page. The run takes them again, but only these have their times.
    pub lost_snapshots: Vec<Snapshot>,
    /// Whether the weights that its `snapshots` events name can still be had. A browser lane's go with its race.
    pub has_snapshots: bool,
    /// Its runs before the present one, if it has moved.
    pub earlier: Vec<Leg>,
    /// The digest of its latest checkpoint that the page has, from which a run that is launched goes on.
    pub checkpoint: Option<String>,
    /// This is there if its run's events do not begin with the lane's.
    pub splice: Option<Splice>,
    /// The steps that its latest checkpoint has done, once the page has tried to store any.
    pub saved_step: Option<usize>,
    /// Whether it was at work before a reload, and so goes on without waiting for other lanes.
    pub holds_turn: bool,
    /// Whether its run is to wait for Resume, even if the race is not paused.
    pub starts_paused: bool,
    /// Whether its last control was a Step. An agent that lacked a blob has refused that with the submission.
    pub owes_step: bool,
    /// How many requests for its checkpoint its agent has yet to answer.
    pub checkpoint_requests: usize,
    /// How far a recording had played before a reload.
    pub played_seconds: f64,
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
            lost_snapshots: Vec::new(),
            earlier: Vec::new(),
            checkpoint: None,
            splice: None,
            saved_step: None,
            holds_turn: false,
            starts_paused: false,
            owes_step: false,
            checkpoint_requests: 0,
            played_seconds: 0.0,
        }
    }

    /// Makes the lane anew for another run, on the device that it began on.
    pub(super) fn afresh(&self, run: String) -> Self {
        Self::new(self.name.clone(), self.index, run, self.first_placement().cloned())
    }

    /// Takes an event that its run has sent.
    pub(super) fn receive(&mut self, event: Event) {
        match &mut self.splice {
            Some(splice) => splice.join(event, &self.record).into_iter().for_each(|kind| self.append(kind)),
            None => self.apply(event),
        }
    }

    /// Returns the `seq` of the event that its run is to send next.
    pub(crate) fn next_seq(&self) -> usize {
        self.splice.map_or(self.record.next_seq, |splice| splice.next_seq)
    }

    /// Sums its events up, for a worker that is to go on with them. It takes the lost snapshots again.
    pub(super) fn reported(&self) -> Reported {
        let snapshot_step = self.snapshots.last().map_or(0, |snapshot| snapshot.step);
        Reported { snapshot_step, ..self.events.iter().collect() }
    }

    /// Forgets its events, and takes these in their place.
    pub(super) fn rewind(&mut self, events: Vec<Event>) {
        self.events.clear();
        self.snapshots.clear();
        self.record = Record::default();
        self.own = LaneSpec::default();
        events.into_iter().for_each(|event| self.apply(event));
    }

    /// Takes the run of `target`, which has started from this lane's checkpoint.
    pub(super) fn go_on_as(&mut self, mut target: Self) {
        for event in &mut target.events {
            if let EventKind::Restored(restored) = &mut event.kind
                && target.name != self.site()
            {
                let step = format::count(restored.step as u64);
                let route = format!("from {} to {}", self.site(), target.name);
                restored.moved = Some(format!("It moved {route} at step {step}, so it is not ranked."));
            }
        }
        self.earlier.push(Leg {
            run: std::mem::replace(&mut self.run, target.run),
            placement: std::mem::replace(&mut self.placement, target.placement),
            steps: self.record.steps(),
            to: target.name,
        });
        self.launch = Launch::Accepted;
        self.disconnected = target.disconnected;
        self.checkpoint_requests = 0;
        self.own.sent = 0;
        self.own.is_refused = false;
        self.splice = Some(Splice::default());
        target.events.into_iter().for_each(|event| self.receive(event));
    }

    /// Returns the ID of its first run, by which it is known wherever it moves.
    pub(crate) fn first_run(&self) -> &str {
        self.earlier.first().map_or(&self.run, |leg| &leg.run)
    }

    pub(super) fn first_placement(&self) -> Option<&Placement> {
        self.earlier.first().map_or(&self.placement, |leg| &leg.placement).as_ref()
    }

    /// Returns whether this is its run, or one that it had before it moved.
    pub(crate) fn has_had(&self, run: &str) -> bool {
        self.run == run || self.earlier.iter().any(|leg| leg.run == run)
    }

    /// Returns the name of the lane whose device it is on, which is its own unless it has moved.
    pub(super) fn site(&self) -> &str {
        self.earlier.last().map_or(&self.name, |leg| &leg.to)
    }

    /// Returns the address of the agent on which it reached this step.
    pub(crate) fn agent_at(&self, step: usize) -> Option<&str> {
        self.earlier
            .iter()
            .find(|leg| step <= leg.steps)
            .map_or(&self.placement, |leg| &leg.placement)
            .as_ref()?
            .agent()
    }

    /// Returns the address of the agent that has the weights with this digest.
    pub(crate) fn agent_with(&self, digest: &str) -> Option<&str> {
        let is_last = self.record.closing.as_ref().and_then(EventKind::weights) == Some(digest);
        let snapshot = self.snapshots.iter().find(|snapshot| snapshot.digest == digest && !is_last);
        self.agent_at(snapshot.map_or(usize::MAX, |snapshot| snapshot.step))
    }

    /// Returns whether it depends on one page: to train it, to start it, or for what that has saved of it.
    pub(super) fn is_carried(&self) -> bool {
        self.saved_step.is_some() || !self.has_ended() && (self.has_worker() || self.launch == Launch::Waiting)
    }

    /// Adds the lane's next event. It ignores an event that it has already, and any after the end.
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
    /// Each digest is that of a blob in this browser, or else on [an agent](Self::agent_with). Step 0 has none.
    pub(crate) fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    fn add_snapshots(&mut self, event: &EventKind) {
        let Record { train_seconds, eval_seconds, .. } = self.record;
        let step = self.record.steps();
        if let Some(digest) = event.weights().filter(|_| step > 0) {
            self.snapshots.retain(|snapshot| snapshot.step < step);
            self.snapshots.push(Snapshot { step, train_seconds, eval_seconds, digest: digest.into() });
        } else if let EventKind::Snapshots(event) = event
            && self.has_snapshots
        {
            for snapshot in &event.snapshots {
                if snapshot.step > self.snapshots.last().map_or(0, |last| last.step) {
                    let timed = self.lost_snapshots.iter().find(|lost| lost.step == snapshot.step).unwrap_or(snapshot);
                    self.snapshots.push(Snapshot { digest: snapshot.digest.clone(), ..*timed });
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
        let done = self.record.steps();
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
        self.placement.as_ref()?.agent()
    }

    /// Returns the device that the run says it runs on, or until then and after a move the one that was offered.
    pub(crate) fn device(&self) -> Option<&Device> {
        self.record
            .started
            .as_ref()
            .filter(|_| self.earlier.is_empty())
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
            None if self.holds_turn => RunState::Starting,
            None if self.record.started.is_some() => RunState::Running,
            None if self.record.position.is_some() => RunState::Queued,
            None if self.launch == Launch::Waiting => RunState::Waiting,
            None => RunState::Starting,
        }
    }
}
