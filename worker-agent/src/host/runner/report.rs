//! What a run hands to whoever started it.

use derby_protocol::{Event, EventKind};

/// Some of a run's events, in order and numbered from 0.
pub(crate) struct Report {
    pub run: String,
    pub events: Vec<Event>,
    /// The blob of the last event: a closing event's weights as safetensors, an evaluation's confusion matrix, or the
    /// weights of some snapshots, end to end.
    pub blob: Option<Vec<u8>>,
    /// The bytes of a checkpoint's file, in a report with no events. It holds no step that earlier reports lack.
    pub checkpoint: Option<Vec<u8>>,
}

/// Returns the digest of the confusion matrix that an event names in place of holding it.
pub(crate) fn confusion_digest(event: &EventKind) -> Option<&str> {
    let EventKind::Evaluated(evaluated) = event else { return None };
    evaluated.confusion_digest.as_deref()
}
