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
}

impl Source {
    pub fn new(digest: String, size: DataSize) -> Self {
        Self { digest, train: size.train, test: size.test, classes: size.classes }
    }

    pub fn size(&self) -> DataSize {
        DataSize::new(self.train, self.test, self.classes)
    }
}
