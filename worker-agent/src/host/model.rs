//! A trained net, read from a file of weights.

use std::fmt::Display;
use std::path::PathBuf;

use derby_dataset::blob::Details;
use derby_files::weights::{self, OtherHead};
use derby_spec::limits::Limits;
use derby_spec::{Plan, Spec, Weights};

use super::error::BadInput;
use super::library::Library;
use super::spec_changes::Change;
use super::{files, specs};

/// The limit on a file that brings its own spec: twice what the largest net takes.
const MOST_BYTES: u64 = 8 * Limits::LATEST.parameters;

/// Where a trained net is to be found.
pub(crate) struct ModelSettings {
    pub weights: PathBuf,
    /// A spec's file or a preset's name, in place of the spec that the weights were saved with.
    pub spec: Option<PathBuf>,
    /// The changes to that spec.
    pub changes: Vec<Change>,
    pub library: Library,
}

/// A net with its weights.
pub(crate) struct Model {
    pub plan: Plan,
    pub weights: Weights,
    /// Those of the set that it was trained on, if the file or the library has them.
    pub details: Option<Details>,
}

impl Model {
    /// `notify` gets the remarks on how the file's layers were matched.
    pub(crate) fn read(settings: &ModelSettings, notify: fn(&str)) -> Result<Self, BadInput> {
        let ModelSettings { weights: path, spec, changes, library } = settings;
        let refuse = |problem: &dyn Display| BadInput(format!("cannot use {path:?}: {problem}"));
        let given = spec.as_deref().map(|spec| specs::read(spec, changes, library)).transpose()?;
        let most = given.as_ref().map_or(MOST_BYTES, weights::most_bytes);
        let bytes = files::read_within(path, most).map_err(|error| refuse(&error))?;
        let Some(spec) = given.or_else(|| weights::spec_of(&bytes)) else {
            weights::check(&bytes).map_err(|error| refuse(&error))?;
            return Err(refuse(&"it does not say what net it is for; give its spec or preset with --spec"));
        };
        let other_head = OtherHead::Refuse("give --spec a spec for those classes");
        let (weights, note) = weights::decode_with(&spec, &bytes, other_head).map_err(|error| refuse(&error))?;
        note.as_deref().map(notify);
        let plan = specs::plan(spec, library)?;
        let fits = |details: &Details| [0, plan.data().classes].contains(&details.class_names.len());
        let details = weights::details_of(&bytes).filter(fits).or_else(|| library.details_for(plan.spec()));
        Ok(Self { plan, weights, details })
    }

    pub(crate) fn spec(&self) -> &Spec {
        self.plan.spec()
    }

    /// There is one for each class, or none at all.
    pub(crate) fn class_names(&self) -> &[String] {
        self.details.as_ref().map_or(&[], |details| &details.class_names)
    }
}
