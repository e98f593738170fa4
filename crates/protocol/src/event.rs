//! A run is its events: every view of it folds this one stream.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Device;
use crate::lab::Measured;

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
#[allow(clippy::large_enum_variant, reason = "a run has only some events a second")]
pub enum EventKind {
    /// The device is busy, and the run waits for it. Sent again whenever its position changes.
    Queued(Queued),
    Started(Started),
    Progress(Progress),
    Evaluated(Evaluated),
    /// From an experiment of the device lab, in place of `progress` and `evaluated`.
    Measured(Measured),
    /// The clocks are stopped until `resumed`. Single steps can come between.
    Paused,
    Resumed,
    /// How hard the run's devices are working. About once a second, where they can tell.
    Usage(Usage),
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
        self.closing_type().is_some()
    }

    /// The `type` of a closing event.
    pub fn closing_type(&self) -> Option<&'static str> {
        match self {
            Self::Finished(_) => Some("finished"),
            Self::Diverged(_) => Some("diverged"),
            Self::Cancelled(_) => Some("cancelled"),
            Self::Failed(_) => Some("failed"),
            _ => None,
        }
    }

    /// The digest of the weights with which a run finished or was stopped, if they were kept.
    pub fn weights(&self) -> Option<&str> {
        match self {
            Self::Finished(Finished { weights, .. }) | Self::Cancelled(Notice { weights, .. }) => weights.as_deref(),
            _ => None,
        }
    }

    /// Names the weights of a `finished` or `cancelled` event. Any other event stays as it is.
    pub fn set_weights(&mut self, digest: Option<String>) {
        if let Self::Finished(Finished { weights, .. }) | Self::Cancelled(Notice { weights, .. }) = self {
            *weights = digest;
        }
    }

    /// Why a run did not finish.
    pub fn closing_message(&self) -> Option<&str> {
        let (Self::Diverged(notice) | Self::Cancelled(notice) | Self::Failed(notice)) = self else { return None };
        Some(&notice.message)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Queued {
    /// 1 for the run that goes next.
    pub position: usize,
}

impl Queued {
    pub fn new(position: usize) -> Self {
        Self { position }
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
    /// With its defaults filled in, so that a log stands on its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<Box<Value>>,
    /// Why this device, when the user asked for `auto` or for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
    /// Of a run on several devices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<Placement>,
}

/// One of the devices that split a run's batches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rank {
    pub rank: usize,
    /// Its machine's name.
    pub host: String,
    /// Its ID there.
    pub device: String,
    pub name: String,
    /// Its samples of a full batch.
    pub share: usize,
}

/// Where one stage of the work runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Placement {
    pub stage: String,
    pub device: String,
}

impl Placement {
    pub fn new(stage: impl Into<String>, device: impl Into<String>) -> Self {
        Self { stage: stage.into(), device: device.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// One for each rank.
    pub devices: Vec<DeviceUsage>,
}

/// A figure that the device does not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeviceUsage {
    pub device: String,
    /// From 0 to 1. On a CPU, the run's share of all the cores that it may use.
    pub utilisation: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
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
    /// When the last of these steps was done, in seconds since 1970 by the clock of the lane's host.
    pub time: f64,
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
    /// This holds the counts as `[label][prediction]`. It is empty if there are over 256 classes.
    pub confusion: Vec<Vec<u32>>,
    /// With over 256 classes, this names the blob that holds the [`ConfusionMatrix`](crate::ConfusionMatrix), if it was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confusion_digest: Option<String>,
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
    /// Of a run on several devices: the part of `train_seconds` that a rank spent exchanging figures, on average.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub communication_seconds: Option<f64>,
    /// On an agent, the digest by which to fetch the final weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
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
    /// The digest of a stopped run's weights, if they were kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
}

impl Notice {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), step: None, weights: None }
    }

    pub fn at(step: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), step: Some(step), weights: None }
    }
}
