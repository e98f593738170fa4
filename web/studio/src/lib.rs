//! What the page asks of its *studio*, the worker that looks inside models, and of its file worker.
//!
//! A question can come with files, and an answer with bytes. A model is named by the digest of its weights.

mod examples;
mod export;
pub mod file;
mod import;
mod scene;
mod sheet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use examples::{Examples, examples_of_mnist, examples_of_set};
pub use export::{Export, Exported, Format};
pub use import::{Cure, FileQuestion, Preview, Switches, Target};
pub use scene::{Closeup, GALLERY_IMAGES, Gallery, Input, Look, Scene, Score, Subject};
pub use sheet::{Palette, Sheet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// With its weights, as safetensors or as plain floats, or without for those of the spec's seed. Models that are not in `keep` are forgotten.
    Load { model: String, spec: Value, keep: Vec<String> },
    /// What one model's layers do with an image of its set's shape, and what each model for that shape makes of it.
    Read { image: Vec<u8>, traced: String },
    /// With the test images: MNIST's pieces, a set's pack, or nothing for a synthetic set.
    Examine { model: String },
    /// Of the model last examined: the images with this label and prediction, or else its most confident mistakes.
    Show { cell: Option<[usize; 2]> },
    /// With a set's pack, or else MNIST's first test piece. For some images of each class.
    Browse { is_mnist: bool },
    /// With the test images of a spec that has few of them. They are kept for the looks that follow.
    Gallery { spec: Value },
    /// With the weights that the look names.
    Look(Subject, Look),
    /// For the file worker, and not the studio.
    File(FileQuestion),
    /// With the images of a run that has one step in each epoch. For what each step sees.
    Augment { spec: Value },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// Its filters.
    Loaded(Vec<Sheet>),
    Read(Reading),
    Examined(Confusion),
    Shown(Vec<Specimen>),
    Exported(Exported),
    /// The spec that starts from them, and a note on any layers that were renamed, left out or replaced.
    Weights(Value, Option<String>),
    Data(Preview),
    /// Why the files are no set as they were read, and the switch that would cure that.
    NeedsSwitch(String, Cure),
    Reported,
    Browsed(Examples),
    /// As `[channel, row, column]`.
    Prepared(Vec<u8>),
    Gallery(Gallery),
    Scene(Scene),
    Augmented(Vec<Augmented>),
}

/// How often a model took each label for each class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confusion {
    pub classes: usize,
    /// The size of the run's test set. For a heavy net, the cells count only its first images.
    pub test_images: usize,
    /// The label and prediction of each cell that is not zero, in rising order, with its count.
    pub cells: Vec<([usize; 2], usize)>,
}

impl Confusion {
    pub fn count(&self, cell: [usize; 2]) -> usize {
        self.cells.binary_search_by_key(&cell, |&(cell, _)| cell).map_or(0, |index| self.cells[index].1)
    }

    /// Lists the cells off the diagonal.
    pub fn mistakes(&self) -> impl Iterator<Item = ([usize; 2], usize)> {
        self.cells.iter().copied().filter(|([label, predicted], _)| label != predicted)
    }
}

/// A training image, and the window through which each epoch sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Augmented {
    pub image: Sheet,
    pub windows: Sheet,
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
