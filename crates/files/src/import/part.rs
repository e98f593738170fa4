//! What a reader finds in one file.

use derby_dataset::PIXELS;

use super::names::is_test;

/// This is what a reader makes of a file that is not damaged.
pub(super) enum Contents {
    Data(Part),
    /// The file is no data file at all, for the reason given, and is left out.
    Other(String),
}

/// Holds one file's images or labels. A table has both.
pub(super) struct Part {
    pub name: String,
    pub pixels: Option<Vec<u8>>,
    pub labels: Option<Vec<u8>>,
    /// For a table, this gives each sample's line.
    pub rows: Vec<u32>,
}

impl Part {
    /// Returns the number of samples.
    pub(super) fn count(&self) -> usize {
        let images = self.pixels.as_ref().map(|pixels| pixels.len() / PIXELS);
        self.labels.as_ref().map(Vec::len).or(images).unwrap_or_default()
    }

    /// Tells whether this is a copy of `other`. Names count too: a small set can have the same labels in both of its parts.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let has_other_role = is_test(&self.name).zip(is_test(&other.name)).is_some_and(|(ours, theirs)| ours != theirs);
        self.pixels == other.pixels && self.labels == other.labels && !has_other_role
    }
}
