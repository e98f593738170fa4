//! The data sets that an agent or a static site offers to the page.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Describes a named set of a library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OfferedSet {
    pub name: String,
    /// This is what a spec on the set has as its `data.source`.
    pub source: Value,
    /// These are its `mean`, `std` and `class_names`.
    pub details: Value,
    /// This is the size of its blob.
    pub bytes: u64,
    /// Guests and a workshop's participants may have it too.
    pub shared: bool,
    /// On a static site, these are the URLs of its blob's pieces, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<String>,
}
