//! What a reader finds in one file.

use super::class_names::ClassNames;
use super::error::ImportError;
use super::names::is_test;
use super::spool::{Extent, Spool};

/// This is what a reader makes of a file that is not damaged.
pub(super) enum Contents {
    Data(Part),
    Names(ClassNames),
    /// The file is no data file at all, for the reason given, and is left out.
    Other(String),
}

/// Holds one file's images or labels. A table has both, and so has a file of CIFAR's.
pub(super) struct Part {
    pub name: String,
    pub images: Option<Extent>,
    pub labels: Option<Vec<u32>>,
    /// For a table, this gives each sample's line.
    pub rows: Vec<u32>,
    /// For one of several files that are a training part together, this is its number among them.
    pub batch: Option<u32>,
}

impl Part {
    pub(super) fn new(name: &str, images: Option<Extent>, labels: Option<Vec<u32>>) -> Self {
        Self { name: name.into(), images, labels, rows: Vec::new(), batch: None }
    }

    /// Returns the number of samples.
    pub(super) fn count(&self) -> usize {
        self.labels.as_ref().map(Vec::len).or(self.images.map(|images| images.count)).unwrap_or_default()
    }

    pub(super) fn is_test(&self) -> Option<bool> {
        if self.batch.is_some() { Some(false) } else { is_test(&self.name) }
    }

    /// Tells whether this is a copy of `other`. Names count too: a small set can have the same labels in both of its parts.
    pub(super) fn repeats(&self, other: &Self, spool: &mut Spool) -> Result<bool, ImportError> {
        let has_other_role = self.is_test().zip(other.is_test()).is_some_and(|(ours, theirs)| ours != theirs);
        match (&self.images, &other.images) {
            _ if has_other_role || self.batch != other.batch || self.labels != other.labels => Ok(false),
            (Some(ours), Some(theirs)) => spool.are_equal(ours, theirs),
            (ours, theirs) => Ok(ours.is_none() && theirs.is_none()),
        }
    }
}
