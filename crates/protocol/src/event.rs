//! A run is its events: every view of it folds this one stream.

use serde::{Deserialize, Serialize};

use crate::Device;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The position in the run's stream, from 0.
    pub seq: usize,
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    pub fn new(seq: usize, kind: EventKind) -> Self {
        Self { seq, kind }
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an event has only string keys")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The device is busy, and the run waits for it.
    Queued(Notice),
    Started(Started),
    Progress(Progress),
    Evaluated(Evaluated),
    /// The device slept or was frozen, so the run's times are not to be trusted.
    Slept(Notice),
    Finished(Finished),
    Diverged(Notice),
    Cancelled(Notice),
    Failed(Notice),
    /// A type from a newer version.
    #[serde(other)]
    Unknown,
}

impl EventKind {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Notice::new(message))
    }

    pub fn cancelled(message: impl Into<String>) -> Self {
        Self::Cancelled(Notice::new(message))
    }

    /// Whether this is one of the four events, of which every run ends with exactly one.
    pub fn is_closing(&self) -> bool {
        matches!(self, Self::Finished(_) | Self::Diverged(_) | Self::Cancelled(_) | Self::Failed(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Started {
    pub device: Device,
    pub parameters: u64,
    pub total_steps: usize,
    /// Decoding, upload, compilation and warm-up.
    pub setup_seconds: f64,
    pub spec_digest: String,
    pub data_digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_accuracy: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    pub first_step: usize,
    /// One for each step from `first_step` on.
    pub losses: Vec<f32>,
    /// So far.
    pub samples: u64,
    /// So far.
    pub train_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evaluated {
    /// Steps done.
    pub step: usize,
    pub loss: f64,
    pub correct: usize,
    pub total: usize,
    /// Counts as `[label][prediction]`.
    pub confusion: Vec<Vec<u32>>,
    /// So far.
    pub train_seconds: f64,
    /// So far, with this evaluation.
    pub eval_seconds: f64,
}

impl Evaluated {
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.total.max(1) as f64
    }

    /// The race clock: training plus evaluation.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finished {
    pub samples: u64,
    pub train_seconds: f64,
    pub eval_seconds: f64,
    /// The race clock when an evaluation first reached the spec's target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_seconds: Option<f64>,
}

/// What happened, in words for the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notice {
    pub message: String,
    /// The step at which it happened, where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
}

impl Notice {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), step: None }
    }

    pub fn at(step: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), step: Some(step) }
    }
}
