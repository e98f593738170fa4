//! The data set that is being looked at, and those that the browser stores.

use derby_spec::Source;
use derby_studio::{Preview, Switches};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::build::draft::{self, LONGEST_SET_NAME};
use crate::shell::Loadable;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSet {
    pub name: String,
    pub source: Source,
    /// Whether the user has removed it. It can still be restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deleted: bool,
}

#[derive(Default)]
pub(crate) struct DataState {
    /// The stored sets, with the removed ones.
    pub sets: Vec<StoredSet>,
    pub switches: Switches,
    /// The name that the picked files' set will get.
    pub name: String,
    pub preview: Loadable<Preview>,
    /// The number of questions that the studio has yet to answer. Only the last answer counts.
    pub(super) questions: usize,
    /// Whether the files have just been picked, and were not yet shown.
    pub(super) is_new: bool,
    /// The digests of the sets that are only in this page's memory, as when the browser's storage is full.
    pub(super) unstored: Vec<String>,
}

impl DataState {
    /// Takes the list as it is stored, which this tab or another has changed.
    pub(crate) fn list(&mut self, stored: Vec<StoredSet>) {
        self.unstored.retain(|digest| stored.iter().all(|set| set.source.digest != *digest));
        self.sets.retain(|set| self.unstored.contains(&set.source.digest));
        self.sets.extend(stored);
        self.sets.sort_by(|a, b| a.name.cmp(&b.name));
    }

    pub(crate) fn find(&self, digest: &str) -> Option<&StoredSet> {
        self.sets.iter().find(|set| set.source.digest == digest)
    }

    /// Returns whether a draft names a set that is not in this browser's list.
    pub(crate) fn lacks(&self, draft: &Value) -> bool {
        draft::set_digest(draft).is_some_and(|digest| self.find(digest).is_none_or(|set| set.is_deleted))
    }

    pub(super) fn find_mut(&mut self, digest: &str) -> Option<&mut StoredSet> {
        self.sets.iter_mut().find(|set| set.source.digest == digest)
    }

    pub(super) fn previewed(&self) -> Option<&str> {
        if let Loadable::Loaded(preview) = &self.preview { Some(&preview.source.digest) } else { None }
    }

    /// Returns a name as a spec would have it, with a number if a set other than `own` has it. It may be empty.
    pub(super) fn free_name(&self, wanted: &str, own: Option<&str>) -> String {
        let wanted = format!("{:.LONGEST_SET_NAME$}", wanted.trim()).trim().to_lowercase();
        let is_free = |name: &String| self.sets.iter().all(|set| set.name != *name || Some(&*set.source.digest) == own);
        let numbered = (2..).map(|number| format!("{wanted} {number}"));
        [wanted.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }
}
