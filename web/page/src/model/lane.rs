//! One lane of a race. A browser's and an agent's are the same thing here: a run's events.

use derby_protocol::wire::{Control, Request};
use derby_protocol::{Device, Event, EventKind, Record};

use super::action::Effect;
use super::offer::{BrowserEngine, Place, Venue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Launch {
    Waiting,
    /// The submission may have been lost on the way.
    Sent,
    /// The agent lacks its data or weights. It is submitted again when they have been sent.
    Uploading,
    Accepted,
}

pub(crate) struct Lane {
    pub name: String,
    /// Picks its colour.
    pub index: usize,
    /// Its run's ID.
    pub run: String,
    /// `None` for a lane that could not run at all.
    pub venue: Option<Venue>,
    pub events: Vec<Event>,
    pub record: Record,
    pub launch: Launch,
    /// Its agent is out of reach.
    pub disconnected: bool,
    /// It trained while another lane used the same processor.
    pub shared: bool,
}

impl Lane {
    pub(crate) fn new(name: String, index: usize, run: String, venue: Option<Venue>) -> Self {
        Self {
            name,
            index,
            run,
            venue,
            events: Vec::new(),
            record: Record::default(),
            launch: Launch::Waiting,
            disconnected: false,
            shared: false,
        }
    }

    /// Ignores an event that it has already, and any after the end.
    pub(crate) fn apply(&mut self, event: Event) {
        if event.seq == self.record.next_seq && !self.has_ended() {
            self.record.apply(event.clone());
            self.events.push(event);
        }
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

    /// By its pace so far.
    pub(crate) fn seconds_left(&self, total_steps: usize) -> Option<f64> {
        let done = self.record.losses.len();
        (done > 1 && !self.has_ended())
            .then(|| self.record.seconds() * total_steps.saturating_sub(done) as f64 / done as f64)
    }

    pub(crate) fn engine(&self) -> Option<BrowserEngine> {
        if let Place::Browser(engine) = self.venue.as_ref()?.place { Some(engine) } else { None }
    }

    pub(crate) fn has_worker(&self) -> bool {
        self.venue.is_some() && self.agent().is_none()
    }

    /// Its agent's address.
    pub(crate) fn agent(&self) -> Option<&str> {
        if let Place::Agent(address) = &self.venue.as_ref()?.place { Some(address) } else { None }
    }

    /// What the run says that it runs on, or until then what was offered.
    pub(crate) fn device(&self) -> Option<&Device> {
        self.record.started.as_ref().map(|started| &started.device).or(self.venue.as_ref().map(|venue| &venue.device))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.record.closing.is_some()
    }

    /// More can be expected of it.
    pub(crate) fn is_live(&self) -> bool {
        !self.has_ended() && !self.disconnected
    }

    pub(crate) fn is_at_work(&self) -> bool {
        self.is_live() && self.launch != Launch::Waiting
    }

    /// Whether `other` is at work on the processor that this lane needs.
    pub(crate) fn is_blocked_by(&self, other: &Self) -> bool {
        let compete =
            self.venue.as_ref().zip(other.venue.as_ref()).is_some_and(|(ours, theirs)| ours.competes_with(theirs));
        self.run != other.run && other.is_at_work() && compete
    }

    /// The value of `data-state`.
    pub(crate) fn state(&self) -> &'static str {
        match self.record.closing.as_ref().and_then(EventKind::closing_type) {
            Some(closing) => closing,
            None if self.disconnected => "disconnected",
            None if self.record.paused => "paused",
            None if self.record.started.is_some() => "running",
            None if self.record.position.is_some() => "queued",
            None if self.launch == Launch::Waiting => "waiting",
            None => "starting",
        }
    }
}
