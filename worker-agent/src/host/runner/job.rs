//! What a run's process is told to do.

use derby_protocol::Device;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::devices::Choice;
use crate::host::engines::Setup;
use crate::host::library::Library;

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub spec: Value,
    pub device: Device,
    pub setup: Setup,
    pub library: Library,
    /// A `control` could come too late for the first step.
    #[serde(default)]
    pub is_paused: bool,
    /// The devices to try in place of `device`, where the run may fall back on others.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// The digest and the length of each blob that the library lacks.
    #[serde(default)]
    pub blobs: Vec<(String, usize)>,
    /// Whether to spare the time and the memory that the trained weights take to send.
    #[serde(default)]
    pub discards_weights: bool,
}
