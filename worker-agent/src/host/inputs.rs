//! What a run starts from: its spec, its data, and perhaps its first weights.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use derby_dataset::blob::{Details, SetReader};
use derby_dataset::{Dataset, Samples};
use derby_files::weights::OtherHead;
use derby_files::{ImportOptions, weights};
use derby_spec::{Plan, Spec, Weights};
use tempfile::NamedTempFile;

use super::error::BadInput;
use super::given_set::{GivenSet, SetBlob};
use super::import::Progress;
use super::library::Library;
use super::spec_changes::Change;
use super::specs::SpecFile;
use super::{files, sets, specs};

/// Where a run's spec, data and first weights are to be found.
pub(crate) struct InputSettings {
    /// A spec's file, or a preset's name.
    pub spec: PathBuf,
    pub changes: Vec<Change>,
    /// A data set's files, or an added set's name. With none, the spec names the set.
    pub data: Vec<PathBuf>,
    pub import: ImportOptions,
    /// The file of the first weights.
    pub init: Option<PathBuf>,
    /// Whether a last layer that was trained for other classes starts afresh.
    pub replace_head: bool,
    pub library: Library,
}

/// A planned run, with the places that have its blobs.
pub(crate) struct Inputs {
    pub plan: Plan,
    pub library: Library,
    /// What came from the command's own files, by digest.
    pub given: Vec<(String, Vec<u8>)>,
    /// The data set, if it came from those files too and is too large for memory.
    pub large_set: Option<LargeSet>,
    /// Those of the data set, if the command was given it.
    pub details: Option<Details>,
}

/// The temporary file that a large set was written to.
pub(crate) enum LargeSet {
    /// This process has written it, and deletes it unless it is kept.
    Own(NamedTempFile),
    Parents(PathBuf),
}

impl LargeSet {
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Own(draft) => draft.path(),
            Self::Parents(path) => path,
        }
    }
}

impl Inputs {
    /// Plans a spec whose blobs are all in the library.
    pub(crate) fn of(spec: Spec, library: Library) -> Result<Self, BadInput> {
        Ok(Self { plan: specs::plan(spec, &library)?, library, given: Vec::new(), large_set: None, details: None })
    }

    /// Reads the files that the settings name. `notify` gets the remarks on a data set.
    pub(crate) fn read(settings: &InputSettings, notify: fn(&str), show: &dyn Fn(Progress)) -> Result<Self> {
        let library = settings.library.clone();
        let in_spec = |error: &dyn Display| specs::in_file(&settings.spec, error);
        let find_set = || GivenSet::find(&settings.data, &settings.import, &library, notify, show);
        let read_init = |spec: &Spec| {
            let read =
                |path| files::read_within(path, weights::most_bytes(spec)).map_err(|error| cannot_start(path, &error));
            settings.init.as_deref().map(|path| read(path).map(|bytes| (path, bytes))).transpose()
        };
        let (mut spec, set, init) = if let Some(preset) = specs::preset(&settings.spec).map(|preset| preset.spec()) {
            let init = read_init(&preset)?;
            let set = find_set()?;
            let adapted =
                set.as_ref().map(|set| set.adapt(&preset, init.as_ref().map(|(_, bytes)| &bytes[..]), notify));
            let adapted = adapted.unwrap_or(Ok(preset)).map_err(|error| in_spec(&error))?;
            // Last, so that adapting undoes none of them.
            (specs::changed(adapted, &settings.changes, &library).map_err(|error| in_spec(&error))?, set, init)
        } else {
            let file = SpecFile::read(&settings.spec, &settings.changes)?;
            if let Some(error) = file.mistake_on_any_set().filter(|_| !settings.data.is_empty()) {
                return Err(in_spec(&error).into());
            }
            let set = find_set()?;
            let spec = set.as_ref().map_or_else(|| file.on_own_set(&library), |set| set.attach(&file));
            let spec = spec.map_err(|error| in_spec(&error))?;
            let init = read_init(&spec)?;
            (spec, set, init)
        };
        let mut given = Vec::new();
        let mut large_set = None;
        let mut details = None;
        let mut hint = String::new();
        if let Some((set, source)) = set.zip(spec.source()) {
            let fits_the_classes = spec.graph().output().shape.size() == source.classes;
            hint.extend(set.highest_label.filter(|_| !fits_the_classes).map(|place| format!(" ({place})")));
            details = Some(set.details);
            match set.blob {
                SetBlob::Known => {}
                SetBlob::Memory(bytes) => given.push((source.digest.clone(), bytes)),
                SetBlob::Draft(draft) => large_set = Some(LargeSet::Own(draft)),
            }
        }
        if let Some((path, bytes)) = init {
            let cure = OtherHead::Refuse("add --replace-head to give that layer fresh weights");
            let other_head = if settings.replace_head { OtherHead::Replace } else { cure };
            let (weights, note) =
                weights::decode_with(&spec, &bytes, other_head).map_err(|error| cannot_start(path, &error))?;
            note.iter().for_each(|note| notify(note));
            spec = spec.with_init(&weights);
            given.extend(spec.init().map(|digest| (digest.to_owned(), weights.to_bytes())));
        }
        let plan = specs::plan(spec, &library).map_err(|error| in_spec(&format!("{error}{hint}")))?;
        Ok(Self { plan, library, given, large_set, details })
    }

    /// Puts what came from the command's own files into the library, where other processes find it.
    pub(crate) fn into_library(self) -> Result<(Plan, Library)> {
        let Self { plan, library, given, large_set, details: _ } = self;
        given.into_iter().try_for_each(|(_, bytes)| library.store(&bytes))?;
        if let Some((LargeSet::Own(draft), source)) = large_set.zip(plan.spec().source()) {
            library.keep(draft, &source.digest)?;
        }
        Ok((plan, library))
    }

    /// Checks that this machine has the spec's blobs. A command that trains here must find that out before it starts.
    pub(crate) fn check_blobs(&self) -> Result<(), BadInput> {
        let spec = self.plan.spec();
        let is_large_set = |digest| self.large_set.is_some() && spec.init() != Some(digest);
        let mut missing = spec
            .blobs()
            .filter(|digest| self.given(digest).is_none() && !is_large_set(digest) && !self.library.has(digest));
        missing.next().map_or(Ok(()), |digest| {
            Err(BadInput(match self.plan.spec().init() == Some(digest) {
                true => "the spec starts from weights that this machine lacks; give their file with --init, or remove `init`".into(),
                false => format!("this machine lacks the spec's data set, {:.40}; give its files with --data", self.plan.spec().dataset()),
            }))
        })
    }

    /// Loads the samples that the plan uses.
    pub(crate) fn data(&self) -> Result<Dataset> {
        macro_rules! mnist {
            ($part:literal, $limit:expr) => {
                Samples::from_idx(
                    include_bytes!(concat!("../../../assets/mnist/", $part, "-images-idx3-ubyte.gz")),
                    include_bytes!(concat!("../../../assets/mnist/", $part, "-labels-idx1-ubyte.gz")),
                    $limit,
                )
            };
        }
        let plan = &self.plan;
        Ok(match (plan.spec().source(), plan.spec().dataset()) {
            _ if plan.spec().synthetic().is_some() => Dataset::synthetic(plan),
            (Some(source), _) => match (self.given(&source.digest), &self.large_set) {
                (Some(bytes), _) => SetReader::of(bytes)?.for_plan(plan)?,
                (None, Some(set)) => {
                    sets::open(File::open(set.path()).context("the set's temporary file is gone")?, plan)?
                }
                (None, None) => sets::open(self.library.open_verified(&source.digest)?, plan)?,
            },
            (None, "mnist") => {
                Dataset::for_plan(plan, mnist!("train", plan.data().train)?, mnist!("t10k", plan.data().test)?)?
            }
            (None, unknown) => bail!("this build has no data set {unknown:.40?}; give its files with --data"),
        })
    }

    /// Loads the weights that the spec's `init` names, if it names any.
    pub(crate) fn first_weights(&self) -> Result<Option<Weights>> {
        let spec = self.plan.spec();
        let read = |digest| {
            Weights::from_bytes(spec, &self.blob(digest)?)
                .context("the spec's `init` is the weights of another net; remove it")
        };
        spec.init().map(read).transpose()
    }

    fn blob(&self, digest: &str) -> Result<Cow<'_, [u8]>> {
        self.given(digest).map_or_else(|| self.library.read(digest).map(Cow::Owned), |bytes| Ok(bytes.into()))
    }

    fn given(&self, digest: &str) -> Option<&[u8]> {
        self.given.iter().find(|(given, _)| given == digest).map(|(_, bytes)| &bytes[..])
    }
}

fn cannot_start(path: &Path, problem: &dyn Display) -> BadInput {
    BadInput(format!("cannot start from {path:?}: {problem}"))
}
