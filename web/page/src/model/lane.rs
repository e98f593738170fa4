//! One lane of a race. A browser's and an agent's are the same thing here: a run's events.

use derby_protocol::{Device, Event, EventKind, Record};

use super::offer::{Offer, Place, Venue};

pub(crate) struct Lane {
    pub name: String,
    /// Picks its colour.
    pub index: usize,
    /// Its run's ID.
    pub run: String,
    /// `None` for a lane that could not run at all.
    pub venue: Option<Venue>,
    pub record: Record,
    pub launched: bool,
    /// Its agent is out of reach.
    pub disconnected: bool,
    /// It trained while another lane used the same processor.
    pub shared: bool,
}

impl Lane {
    pub(crate) fn new(offer: Offer, run: String) -> Self {
        let Offer { lane: name, index, venue } = offer;
        let mut record = Record::default();
        let venue = venue.map_err(|problem| record.apply(Event::new(0, EventKind::failed(problem)))).ok();
        Self { name, index, run, venue, record, launched: false, disconnected: false, shared: false }
    }

    /// Ends a run that can no longer speak for itself.
    pub(crate) fn close(&mut self, closing: EventKind) {
        self.record.apply(Event::new(self.record.next_seq, closing));
    }

    pub(crate) fn place(&self) -> Option<Place> {
        self.venue.as_ref().map(|venue| venue.place)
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

    /// Whether `other` is at work on the processor that this lane needs.
    pub(crate) fn is_blocked_by(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|lane| lane.venue.as_ref().map(|venue| &venue.processor));
        self.run != other.run && other.launched && other.is_live() && ours == theirs
    }

    /// The value of `data-state`.
    pub(crate) fn state(&self) -> &'static str {
        match &self.record.closing {
            Some(EventKind::Finished(_)) => "finished",
            Some(EventKind::Diverged(_)) => "diverged",
            Some(EventKind::Cancelled(_)) => "cancelled",
            Some(_) => "failed",
            None if self.disconnected => "disconnected",
            None if self.record.started.is_some() => "running",
            None if self.record.queued => "queued",
            None if self.launched => "starting",
            None => "waiting",
        }
    }
}
