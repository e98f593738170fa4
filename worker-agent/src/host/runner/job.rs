//! What a run's process is told to do.

use std::path::PathBuf;

use derby_protocol::Device;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checkpoints::{Resumption, Schedule};
use crate::host::devices::Choice;
use crate::host::engines::Setup;
use crate::host::library::Library;

/// Names the frames between a supervisor and its run's process.
pub(super) mod op {
    /// The supervisor sends the [`Job`](super::Job) first.
    pub(crate) const JOB: &str = "job";
    /// Then it sends the bytes of each of the job's `blobs`.
    pub(crate) const BLOB: &str = "blob";
    /// A checkpoint goes to the process after those, if the job `has_checkpoint`. Later ones come from it.
    pub(crate) const CHECKPOINT: &str = "checkpoint";
    /// From then on it sends each control and each amendment as it comes.
    pub(crate) const CONTROL: &str = "control";
    /// The process sends each of the run's events.
    pub(crate) const EVENT: &str = "event";
    /// It sends the trained weights, as safetensors, just before the closing event, a large confusion matrix just
    /// before its `evaluated` event, and the weights of some snapshots, end to end, just before their event.
    pub(crate) const EVENT_BLOB: &str = "event_blob";
}

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub spec: Value,
    pub device: Device,
    pub setup: Setup,
    pub library: Library,
    /// Whether the run starts paused. A `control` could come too late for the first step.
    #[serde(default)]
    pub is_paused: bool,
    #[serde(default)]
    pub keeps_snapshots: bool,
    /// The devices to try in place of `device`, where the run may fall back on others.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// The digest of each blob that the library lacks.
    #[serde(default)]
    pub blobs: Vec<String>,
    /// The file of a large data set that the library lacks.
    #[serde(default)]
    pub large_set: Option<PathBuf>,
    /// Whether to spare the time and the memory that the trained weights take to send.
    #[serde(default)]
    pub discards_weights: bool,
    /// Whether nobody would keep a large confusion matrix, so that its event is to name none.
    #[serde(default)]
    pub discards_confusions: bool,
    /// With `None`, the run takes no checkpoints.
    #[serde(default)]
    pub checkpoints: Option<Schedule>,
    #[serde(default)]
    pub resumption: Resumption,
    /// Whether the resumption's checkpoint follows.
    #[serde(default)]
    pub has_checkpoint: bool,
}
