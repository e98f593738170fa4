//! What the page knows of a set without its images.

use derby_dataset::blob::Details;
use derby_spec::Source;
use serde::{Deserialize, Serialize};

use crate::build::ChosenSet;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSet {
    pub name: String,
    pub source: Source,
    /// A record of version 1 lacks them.
    #[serde(default)]
    pub details: Details,
    /// Whether the user has removed it. It can still be restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deleted: bool,
}

impl StoredSet {
    pub(super) fn chosen(&self) -> ChosenSet {
        ChosenSet { name: self.name.clone(), source: Some(self.source.clone()), details: self.details.clone() }
    }
}
