//! What a user can say about a data set that its files do not.

use serde::{Deserialize, Serialize};

/// Holds the switches for sets that are laid out in an unusual way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Rows and columns are swapped, as in EMNIST.
    pub transpose: bool,
    /// The first class is 1, as in EMNIST's letters.
    pub labels_from_one: bool,
    /// This names a table's label column by its heading, or by its number from 1.
    pub label_column: Option<String>,
    /// Each image's shorter side is scaled to this, and its centre is cropped square.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The images lose their colour.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub grey: bool,
    /// Grey images get three equal channels, for weights that were trained on colour.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub colour: bool,
    /// A picture that is damaged, missing or in a format that is not read is left out, with a note.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_damaged: bool,
}
