//! What the first screen shows of a net at one moment of its training.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Sheet;

/// The test images that the first screen shows.
pub const GALLERY_IMAGES: usize = 20;

/// The first test images of a set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gallery {
    pub images: Sheet,
    pub labels: Vec<usize>,
}

/// A `Look` says which net to run on what, and which of its layers to show. Layers are named by their numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Look {
    /// The digest of the weights, or `None` for those that the spec's seed gives.
    pub weights: Option<String>,
    /// How many of the test images to guess.
    pub scored: usize,
    pub input: Input,
    pub layers: Vec<usize>,
    pub closeup: Option<usize>,
}

/// The image that goes through the diagram.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Blank,
    /// The test image at this index.
    Test(usize),
    /// Bytes in the shape of the set's images.
    Image(Vec<u8>),
}

/// A net for the first screen, which outlasts many looks at it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// A number that changes with the spec.
    pub revision: usize,
    pub spec: Value,
}

/// The answer to a [`Look`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    pub score: Score,
    /// By class. It is empty for a blank input.
    pub probabilities: Vec<f32>,
    /// The feature maps of each layer that was asked for.
    pub maps: Vec<(usize, Sheet)>,
    pub closeup: Option<Closeup>,
}

/// How a net does on the first test images.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    /// The classes that it takes the gallery's images for.
    pub guesses: Vec<usize>,
    pub correct: usize,
    pub total: usize,
}

/// One layer at work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closeup {
    pub layer: usize,
    /// A convolution's input is one tile: the image, or else the liveliest of its channels.
    pub input: Sheet,
    /// A convolution's kernels for that tile, or the weights of a linear layer that sees the image.
    pub filters: Option<Sheet>,
    pub output: Sheet,
}
