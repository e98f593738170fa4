//! The result of an import.

use derby_dataset::blob::Details;
use derby_spec::Source;
use serde::{Deserialize, Serialize};

/// Describes an imported set, for its user to check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    #[serde(flatten)]
    pub source: Source,
    /// This counts the training samples and the test samples of each class.
    pub class_counts: Vec<[usize; 2]>,
    /// This says where the highest label first stands, for a message about the number of classes.
    pub highest_label: String,
    /// These say what was read from where, and what was left out.
    pub notes: Vec<String>,
    /// These are the channels' statistics and the classes' names.
    #[doc(hidden)]
    #[serde(flatten)]
    pub details: Details,
}

/// Holds an imported set and its description.
#[non_exhaustive]
pub struct Imported {
    pub summary: Summary,
    /// These are the bytes of the set's blob. One from an [`Importer`](crate::Importer) is a [`Pack`](derby_dataset::Pack).
    pub pack: Vec<u8>,
}
