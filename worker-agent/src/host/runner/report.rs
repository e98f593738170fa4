//! What a run hands to whoever started it.

use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};

/// Some of a run's events, in order and numbered from 0.
#[derive(Default)]
pub(crate) struct Report {
    pub run: String,
    pub events: Vec<Event>,
    /// The blob of the last event: a closing event's weights as safetensors, an evaluation's confusion matrix, or the
    /// weights of some snapshots, end to end.
    pub blob: Option<Vec<u8>>,
    /// The bytes of a checkpoint's file, in a report with no events. It holds no step that earlier reports lack.
    pub checkpoint: Option<Vec<u8>>,
    /// This takes the place of the closing event, where the run can go on in another process.
    pub interruption: Option<Interruption>,
}

/// The end of a run's process that is not the end of the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Interruption {
    /// Why it failed, for the user. There is none if it was suspended.
    pub crash: Option<String>,
}

impl Report {
    /// Says whether no report of the same process follows.
    pub(crate) fn is_last(&self) -> bool {
        self.interruption.is_some() || self.events.last().is_some_and(|event| event.kind.is_closing())
    }
}

/// Returns the digest of the confusion matrix that an event names in place of holding it.
pub(crate) fn confusion_digest(event: &EventKind) -> Option<&str> {
    let EventKind::Evaluated(evaluated) = event else { return None };
    evaluated.confusion_digest.as_deref()
}
