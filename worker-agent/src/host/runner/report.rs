//! What a run hands to whoever started it.

use derby_protocol::Event;

/// Some of a run's events, in order and numbered from 0.
pub(crate) struct Report {
    pub run: String,
    pub events: Vec<Event>,
    /// The final weights as safetensors, with the `finished` event.
    pub weights: Option<Vec<u8>>,
}
