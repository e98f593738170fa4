//! What a client can tell a run that has not ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Tells a run that has not ended how to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Control {
    Pause,
    Resume,
    /// Takes one step, and pauses.
    Step,
    /// Ends the run as `cancelled` after the steps at hand, and keeps its weights. `cancel` does not wait for them.
    Stop,
}

/// Changes the `rate_changes` of a run's spec. A run that takes it says so with the event `amended`.
///
/// A run ignores an amendment that would change the rate of a step that it has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Amendment {
    /// This counts from 1. A run ignores one that is not above its last, so sending it again does no harm.
    pub revision: usize,
    /// This list takes the place of the spec's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_changes: Option<Value>,
    /// The run then adds a change to this rate, at whatever step it has reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lr: Option<f64>,
}
