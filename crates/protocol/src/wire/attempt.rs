//! How a run goes on after a crash, without its watchers getting anything twice.

use serde::{Deserialize, Serialize};

use crate::resume::Reported;

/// Describes one process's part of a run. A run whose process is lost goes on in a new attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// This is random. It tells what a node holds from what another has made of the same run since.
    pub id: String,
    /// The run writes a checkpoint this often.
    pub checkpoint_seconds: f64,
    /// This is the digest of the checkpoint to go on from. Without one, the run starts afresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// The run began with a checkpoint that a client has uploaded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_uploaded: bool,
    /// The attempt redoes this much silently, and reports only what follows.
    pub reported: Reported,
}
