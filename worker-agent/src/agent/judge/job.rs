//! What a judge's process is told to check.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::library::Library;

/// A net and its weights.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub spec: Value,
    pub weights: WeightsFile,
    pub library: Library,
}

/// Where an entry's weights are.
#[derive(Serialize, Deserialize)]
pub(crate) enum WeightsFile {
    /// A browser's upload, by its digest in the library.
    Uploaded(String),
    /// A run's safetensors.
    OfRun(PathBuf),
}
