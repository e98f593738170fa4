//! What the page asks of its *studio*, the worker that looks inside models and reads users' files. Data only.
//!
//! A question can come with files, and an answer with bytes. A model is named by the digest of its weights.

use derby_spec::Source;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// With its weights, as safetensors or as plain floats. Models that are not in `keep` are forgotten.
    Load { model: String, spec: Value, keep: Vec<String> },
    /// What every model makes of an image, and what one's layers do.
    Read { image: Vec<u8>, traced: String },
    /// With the test images: MNIST's pieces, or a set's pack.
    Examine { model: String },
    /// Of the model last examined: the images with this label and prediction, or else its most confident mistakes.
    Show { cell: Option<[usize; 2]> },
    /// For safetensors.
    Save { model: String },
    /// With a user's safetensors, for `spec` if they fit it, and otherwise for their own. For plain floats.
    ImportWeights { spec: Value },
    /// With a user's files. For their pack.
    ImportData(Switches),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// Its filters.
    Loaded(Vec<Sheet>),
    Read(Reading),
    /// Counts as `[label][prediction]`.
    Examined(Vec<Vec<u32>>),
    Shown(Vec<Specimen>),
    Saved,
    /// The spec that starts from them.
    Weights(Value),
    Data(Preview),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    pub transpose: bool,
    pub labels_from_one: bool,
    /// Empty to find it by its heading.
    pub label_column: String,
}

/// Some square tiles of one size, such as a layer's channels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sheet {
    pub title: String,
    pub side: usize,
    /// Tile after tile.
    pub shades: Vec<u8>,
    /// 128 stands for zero, and not 0.
    pub is_signed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// For each model, by class.
    pub probabilities: Vec<(String, Vec<f32>)>,
    pub layers: Vec<Sheet>,
}

/// A test image, and what a model made of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Specimen {
    pub label: usize,
    pub predicted: usize,
    pub confidence: f32,
    pub image: Sheet,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    pub source: Source,
    /// For each class: its training and test samples, and some of its images.
    pub classes: Vec<([usize; 2], Sheet)>,
    /// The file and row of the highest label.
    pub highest_label: String,
    pub notes: Vec<String>,
}
