//! A run is its events: every view of it folds this one stream.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lab::Measured;
use crate::{Device, HostRecord};

/// Holds one thing that happened in a run, and its place in the run's stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// This is the event's position in the run's stream, from 0.
    pub seq: usize,
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    /// Makes the event at position `seq`.
    pub fn new(seq: usize, kind: EventKind) -> Self {
        Self { seq, kind }
    }

    /// Writes the event as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an event has only string keys")
    }
}

/// Says what happened. In JSON, the variant is the event's `type`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a run has only some events a second")]
pub enum EventKind {
    /// The device is busy, and the run waits for it. This is sent again whenever its position changes.
    Queued(Queued),
    Started(Started),
    Progress(Progress),
    Evaluated(Evaluated),
    /// An experiment of the device lab sends this in place of `progress` and `evaluated`.
    Measured(Measured),
    /// The clocks are stopped until `resumed`. Single steps can come between.
    Paused,
    Resumed,
    /// This says how hard the run's devices are working. It comes about once a second, where they can tell.
    Usage(Usage),
    /// The device slept or was frozen, so the run's times are not to be trusted.
    Slept(Notice),
    Finished(Finished),
    Diverged(Notice),
    Cancelled(Notice),
    Failed(Notice),
    /// The run has kept its weights as they were at some steps. Only a run that was asked to sends this.
    #[doc(hidden)]
    Snapshots(Snapshots),
    /// The run has taken an [`Amendment`](crate::wire::Amendment), and is a run of another spec from its first step on.
    #[doc(hidden)]
    Amended(Amended),
    /// The run goes on from a checkpoint, or on another device.
    #[doc(hidden)]
    Restored(Restored),
    /// This stands for any type from a newer version.
    #[serde(other)]
    Unknown,
}

impl EventKind {
    /// Makes the closing event of a run that broke.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Notice::new(message))
    }

    /// Makes the closing event of a run that someone stopped.
    pub fn cancelled(message: impl Into<String>) -> Self {
        Self::Cancelled(Notice::new(message))
    }

    /// Tells whether this is one of the four events, of which every run ends with exactly one.
    pub fn is_closing(&self) -> bool {
        self.closing_type().is_some()
    }

    /// Returns the `type` of a closing event.
    pub fn closing_type(&self) -> Option<&'static str> {
        match self {
            Self::Finished(_) => Some("finished"),
            Self::Diverged(_) => Some("diverged"),
            Self::Cancelled(_) => Some("cancelled"),
            Self::Failed(_) => Some("failed"),
            _ => None,
        }
    }

    /// Returns the digest of the weights with which a run finished or was stopped, if they were kept.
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

    /// Returns why a run did not finish.
    pub fn closing_message(&self) -> Option<&str> {
        let (Self::Diverged(notice) | Self::Cancelled(notice) | Self::Failed(notice)) = self else { return None };
        Some(&notice.message)
    }
}

/// Gives a waiting run's place in its device's queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Queued {
    /// This is 1 for the run that goes next.
    pub position: usize,
}

impl Queued {
    /// Makes the event's body for a run at `position`.
    pub fn new(position: usize) -> Self {
        Self { position }
    }
}

/// Describes a run that is about to take its first step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Started {
    pub device: Device,
    pub parameters: u64,
    pub total_steps: usize,
    /// This is the time for decoding, upload, compilation and warm-up.
    pub setup_seconds: f64,
    pub spec_digest: String,
    pub data_digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_accuracy: Option<f64>,
    /// The spec has its defaults filled in, so that a log stands on its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<Box<Value>>,
    /// This says why the run has this device, when the user asked for `auto` or for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
    /// Only a run on several devices lists its ranks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<Placement>,
    /// This lists the run's machines, that of rank 0 first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostRecord>,
    /// A run that keeps checkpoints is trained in parts, one for each process. This names the part that starts here.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub part: Option<String>,
}

/// Describes one of the devices that split a run's batches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rank {
    pub rank: usize,
    /// This is the name of the rank's machine.
    pub host: String,
    /// This is the device's ID on that machine.
    pub device: String,
    pub name: String,
    /// The rank takes this many samples of a full batch.
    pub share: usize,
}

/// Says where one stage of the work runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Placement {
    pub stage: String,
    pub device: String,
}

impl Placement {
    /// Says that `stage` runs on `device`.
    pub fn new(stage: impl Into<String>, device: impl Into<String>) -> Self {
        Self { stage: stage.into(), device: device.into() }
    }
}

/// Says how hard a run's devices are working.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// There is one for each rank.
    pub devices: Vec<DeviceUsage>,
}

/// Says how hard one device is working. What the device does not report is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeviceUsage {
    pub device: String,
    /// This goes from 0 to 1. On a CPU it is the run's share of all the cores that it may use.
    pub utilisation: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    /// This is the energy that a card under PyTorch has taken since the run's first step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joules: Option<f64>,
}

/// Reports the training steps since the last such event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    pub first_step: usize,
    /// There is one loss for each step from `first_step` on.
    pub losses: Vec<f32>,
    /// This is the run's total so far.
    pub samples: u64,
    /// This is the run's total so far.
    pub train_seconds: f64,
    /// For a set that is read from its file, this is the run's total wait for it so far. It is on no other clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_wait_seconds: Option<f64>,
    /// This is when the last of these steps was done, in seconds since 1970 by the clock of the lane's host.
    pub time: f64,
}

/// Reports the net's results on the test samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evaluated {
    /// This many steps were done before the evaluation.
    pub step: usize,
    pub loss: f64,
    pub correct: usize,
    pub total: usize,
    /// This holds the counts as `[label][prediction]`. It is empty if there are over 256 classes.
    pub confusion: Vec<Vec<u32>>,
    /// With over 256 classes, this names the blob that holds the [`ConfusionMatrix`](crate::ConfusionMatrix), if it was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confusion_digest: Option<String>,
    /// This is the run's total so far.
    pub train_seconds: f64,
    /// This is the run's total so far, with this evaluation.
    pub eval_seconds: f64,
}

impl Evaluated {
    /// Returns the share of test samples that were predicted rightly, from 0 to 1.
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.total.max(1) as f64
    }

    /// Returns the race clock, which is training plus evaluation.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }
}

/// Names the weights that a run has kept since the last such event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Snapshots {
    /// These are in the order of their steps. There are none if an agent had no room for them.
    pub snapshots: Vec<Snapshot>,
}

/// Names a run's weights as they were after some steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Snapshot {
    /// This many steps were done.
    pub step: usize,
    /// This is the run's total up to then.
    pub train_seconds: f64,
    /// This is the run's total up to then.
    pub eval_seconds: f64,
    /// This names the blob that holds the weights.
    pub digest: String,
}

impl Snapshot {
    /// Returns the race clock, which is training plus evaluation.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }

    /// Returns the name under which a static site has a recording's snapshot.
    pub fn file_name(digest: &str) -> String {
        format!("snapshot-{digest:.16}.bin")
    }
}

/// Gives the spec that takes the place of the one in `started`. The two have the same rates for the steps done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Amended {
    /// This is the amendment's.
    pub revision: usize,
    /// This many steps were done.
    pub step: usize,
    pub spec_digest: String,
    pub spec: Box<Value>,
}

/// Holds a run's clocks, which go on counting after a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Clocks {
    pub train_seconds: f64,
    pub eval_seconds: f64,
    /// This is the race clock when an evaluation first reached the spec's target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_wait_seconds: Option<f64>,
}

/// Says where a run stands as it goes on. The next `progress` starts at this step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Restored {
    /// This many steps were done.
    pub step: usize,
    /// This is the step of the latest evaluation before now, or 0.
    pub evaluated_step: usize,
    /// This is the run's total so far.
    pub samples: u64,
    #[serde(flatten)]
    pub clocks: Clocks,
    /// This is the [`part`](Started::part) that took the checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// If more than one device has trained the run, this says so, and that it is not ranked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<String>,
    /// This marks a run that has had a `slept` event.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub slept: bool,
}

/// Holds the totals of a run that took all its steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finished {
    pub samples: u64,
    pub train_seconds: f64,
    pub eval_seconds: f64,
    /// This is the race clock when an evaluation first reached the spec's target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_seconds: Option<f64>,
    /// On several devices, this is the part of `train_seconds` that a rank spent communicating, on average.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub communication_seconds: Option<f64>,
    /// For a set that is read from its file, this is the time spent waiting for it. It is on no other clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_wait_seconds: Option<f64>,
    /// This is the energy that the run's cards, or else its host's processors, took from its first step to its end.
    /// A run that was paused has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joules: Option<f64>,
    /// On an agent, this is the digest by which to fetch the final weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
}

/// Says what happened, in words for the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notice {
    pub message: String,
    /// This is the step at which it happened, where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// This is the digest of a stopped run's weights, if they were kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
}

impl Notice {
    /// Makes a notice that belongs to no step.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), step: None, weights: None }
    }

    /// Makes a notice of something that happened at `step`.
    pub fn at(step: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), step: Some(step), weights: None }
    }
}
