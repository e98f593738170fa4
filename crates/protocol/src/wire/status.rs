//! What an agent says of its devices and its runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Device;

/// Lists an agent's devices, and how busy they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The agent's own devices come first, then those of the nodes that have joined it.
    pub devices: Vec<Device>,
    /// There is one queue for each of `devices`.
    pub queues: Vec<Queue>,
    /// This is the load average of the agent's machine over a minute, for each core, if the system has one.
    pub load: Option<f64>,
}

/// Says whether a device has a run, and how many wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Queue {
    pub busy: bool,
    pub waiting: usize,
    /// The device's node is fetching a data set or first weights from the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetching: Option<Transfer>,
}

/// Says how far a blob has come on its way, in parts of [`BlobPart::BYTES`](super::BlobPart::BYTES).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Transfer {
    pub done: usize,
    pub parts: usize,
}

impl Transfer {
    #[doc(hidden)]
    pub fn new(done: usize, parts: usize) -> Self {
        Self { done, parts }
    }
}

/// Describes a run in a list of runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunSummary {
    pub run: String,
    pub device: String,
    /// This is `queued`, `running`, or the closing event's type.
    pub state: String,
    /// The run is queued or running, and has been told to pause.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// This is in seconds since 1970.
    pub submitted: u64,
    /// This many events are stored so far.
    pub events: usize,
    /// This many steps are done so far.
    pub steps: usize,
    /// This is the accuracy at the latest evaluation.
    pub accuracy: Option<f64>,
    pub spec: Value,
}

impl RunSummary {
    /// Tells whether the run has had its closing event.
    pub fn has_ended(&self) -> bool {
        !matches!(self.state.as_str(), "queued" | "running")
    }
}
