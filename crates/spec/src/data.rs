//! What a spec knows about a data set.

use serde::{Deserialize, Serialize};

/// A `DataSize` holds the numbers of samples and classes in a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataSize {
    pub train: usize,
    pub test: usize,
    pub classes: usize,
}

impl DataSize {
    pub const fn new(train: usize, test: usize, classes: usize) -> Self {
        Self { train, test, classes }
    }
}

/// A `Source` says enough about a user's data set to plan a run on it, and to find its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// This is SHA-256 in hex of the set as one blob.
    pub digest: String,
    pub train: usize,
    pub test: usize,
    pub classes: usize,
    /// These are each image's channels, rows and columns.
    #[serde(default = "grey_28", skip_serializing_if = "is_grey_28")]
    pub shape: [usize; 3],
}

/// The only shape that version 1 knows.
pub(crate) const GREY_28: [usize; 3] = [1, 28, 28];

fn grey_28() -> [usize; 3] {
    GREY_28
}

fn is_grey_28(shape: &[usize; 3]) -> bool {
    *shape == GREY_28
}

/// A made-up data set, which is never stored or sent.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Synthetic {
    pub shape: [usize; 3],
    pub classes: usize,
    pub train: usize,
    pub test: usize,
}

impl Synthetic {
    pub fn size(self) -> DataSize {
        DataSize::new(self.train, self.test, self.classes)
    }
}

impl Source {
    /// Describes a set of 28×28 grey images. For any other, set `shape` afterwards.
    pub fn new(digest: String, size: DataSize) -> Self {
        Self { digest, train: size.train, test: size.test, classes: size.classes, shape: GREY_28 }
    }

    pub fn size(&self) -> DataSize {
        DataSize::new(self.train, self.test, self.classes)
    }
}
