//! How a trained net leaves the page.

use derby_dataset::blob::Details;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Safetensors,
    Onnx,
    /// Safetensors, with a script that trains on from them.
    PyTorch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub format: Format,
    /// The digest of the weights.
    pub model: String,
    pub spec: Value,
    /// Those of the set that the net was trained on, if the page has them.
    pub details: Option<Details>,
}

/// Says what to save.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exported {
    /// The name for the answer's bytes.
    pub name: String,
    pub script: Option<String>,
    /// The digest of the user's set that the script reads, and the name under which it looks for its pack.
    pub set: Option<(String, String)>,
}
