//! The data set that is being looked at, those that the browser stores, and those that are on offer.

use derby_protocol::OfferedSet;
use derby_spec::Spec;
use derby_studio::{Cure, Preview, Switches};
use serde_json::Value;

use super::collection::Collection;
use super::gallery::Gallery;
use super::offers::Offers;
use super::stored::StoredSet;
use crate::build::ChosenSet;
use crate::build::draft::{self, LONGEST_SET_NAME};
use crate::shell::Loadable;

const LONGEST_CLASS_NAME: usize = 60;

/// What a set calls its classes.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassNames<'a>(pub(super) &'a [String]);

impl ClassNames<'_> {
    pub(crate) fn are_known(self) -> bool {
        !self.0.is_empty()
    }

    /// Returns a class's name, or else its number.
    pub(crate) fn of(self, class: usize) -> String {
        let name = self.0.get(class).filter(|name| !name.is_empty());
        name.map_or_else(|| class.to_string(), |name| format!("{name:.LONGEST_CLASS_NAME$}"))
    }
}

#[derive(Default)]
pub(crate) struct DataState {
    /// The stored sets, with the removed ones.
    pub sets: Vec<StoredSet>,
    pub offers: Offers,
    pub gallery: Gallery,
    pub collection: Collection,
    /// The digest of the set that is on its way to this browser, and the fraction that has come.
    pub(super) fetching: Option<(String, f64)>,
    pub switches: Switches,
    /// The name that the picked files' set will get.
    pub name: String,
    pub preview: Loadable<Preview>,
    /// The switch that would cure what is wrong with the picked files.
    pub(super) cure: Option<Cure>,
    /// The fraction of the picked files that has been read.
    pub(super) progress: f64,
    /// The number of questions that the file worker has yet to answer. Only the last answer counts.
    pub(super) questions: usize,
    /// Whether the files have just been picked, and were not yet shown.
    pub(super) is_new: bool,
    /// The digests of the sets that are only in this page's memory, as when the browser's storage is full.
    pub(super) unstored: Vec<String>,
}

impl DataState {
    /// `session` is random. Browsers give a webcam only to a page that `is_secure`.
    pub(crate) fn new(on_site: &[OfferedSet], session: &str, is_secure: bool) -> Self {
        Self { offers: Offers::of_site(on_site), collection: Collection::new(session, is_secure), ..Self::default() }
    }

    /// Takes the list as it is stored, which this tab or another has changed.
    pub(crate) fn list(&mut self, stored: Vec<StoredSet>) {
        self.unstored.retain(|digest| stored.iter().all(|set| set.source.digest != *digest));
        self.sets.retain(|set| self.unstored.contains(&set.source.digest));
        self.sets.extend(stored);
        self.sets.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// Finds a set in this browser or on offer, or else among the removed ones.
    pub(crate) fn find(&self, digest: &str) -> Option<&StoredSet> {
        let stored = self.sets.iter().find(|set| set.source.digest == digest);
        stored.filter(|set| !set.is_deleted).or_else(|| Some(&self.offers.of(digest).next()?.set)).or(stored)
    }

    /// Returns the user's set that a draft names, with its details if this browser has them.
    pub(crate) fn set_of(&self, draft: &Value) -> Option<ChosenSet> {
        let details = self.find(draft::set_digest(draft)?).map(|set| set.details.clone()).unwrap_or_default();
        Some(ChosenSet { details, ..ChosenSet::named_in(draft)? })
    }

    pub(crate) fn class_names(&self, spec: &Spec) -> ClassNames<'_> {
        let set = spec.source().and_then(|source| self.find(&source.digest));
        set.map(|set| ClassNames(&set.details.class_names)).unwrap_or_default()
    }

    /// Returns whether a draft names a set that is neither in this browser's list nor on offer.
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
