//! What the page asks of its *file worker*, which reads and writes users' files. It is fetched at its first question.

use derby_dataset::blob::Details;
use derby_spec::{Source, Spec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::examples::Examples;
use crate::export::Export;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileQuestion {
    /// With a user's weights, for `spec` if they fit it, and otherwise for their own. For plain floats.
    ImportWeights { spec: Value },
    /// With a user's files. For their pack.
    ImportData(Switches),
    /// With a model's weights, as safetensors or as plain floats. For the file to save.
    Export(Export),
    /// With race files, of which the last may be the baseline. For their report, in the format that the name ends in.
    Report { file_name: String, title: String, has_baseline: bool },
    /// With a user's picture. For the image that a net gets of it.
    Prepare(Target),
}

/// The images that a net has learnt from, which a picture is made to look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The channels, rows and columns.
    pub shape: [usize; 3],
    /// Whether they are MNIST's, which are light on dark.
    pub is_mnist: bool,
}

impl Target {
    pub fn of(spec: &Spec) -> Self {
        let shape = spec.image_shape();
        let is_mnist = spec.source().is_none() && spec.synthetic().is_none();
        Self { shape: [shape.channels, shape.rows, shape.columns], is_mnist }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    pub transpose: bool,
    pub labels_from_one: bool,
    /// Empty to find it by its heading.
    pub label_column: String,
    /// The side that the images are scaled and cropped to.
    pub size: Option<usize>,
    pub grey: bool,
    pub colour: bool,
    pub skip_damaged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    pub source: Source,
    pub details: Details,
    pub classes: Examples,
    /// The file and row of the highest label.
    pub highest_label: String,
    pub notes: Vec<String>,
}

/// One of the [`Switches`], as the answer to a problem with the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cure {
    Size,
    SkipDamaged,
    LabelColumn,
}
