//! What a run starts from: its spec, its data, and perhaps its first weights.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use derby_dataset::{Dataset, Pack, Samples};
use derby_files::{ImportOptions, weights};
use derby_spec::{Plan, Spec, Weights};

use super::error::BadInput;
use super::library::Library;
use super::text::printable;
use super::{import, specs};

/// Where a run's spec, data and first weights are to be found.
pub(crate) struct InputSettings {
    /// A spec's file, or a preset's name.
    pub spec: PathBuf,
    /// A data set's files, or an added set's name. With none, the spec names the set.
    pub data: Vec<PathBuf>,
    pub import: ImportOptions,
    /// The safetensors file of the first weights.
    pub init: Option<PathBuf>,
    pub library: Library,
}

/// A planned run, with the places that have its blobs.
pub(crate) struct Inputs {
    pub plan: Plan,
    pub library: Library,
    /// What came from the command's own files, by digest.
    pub given: Vec<(String, Vec<u8>)>,
}

impl Inputs {
    /// Plans a spec whose blobs are all in the library.
    pub(crate) fn of(spec: Spec, library: Library) -> Result<Self, BadInput> {
        Ok(Self { plan: specs::plan(spec, &library)?, library, given: Vec::new() })
    }

    /// Reads the files that the settings name. `notify` gets the remarks on a data set.
    pub(crate) fn read(settings: &InputSettings, notify: fn(&str)) -> Result<Self> {
        let mut spec = specs::read(&settings.spec)?;
        let library = settings.library.clone();
        let mut given = Vec::new();
        let mut about_classes = None;
        let added = |path: &Path| {
            library.named().into_iter().find(|(name, _)| !path.exists() && path.as_os_str().eq_ignore_ascii_case(name))
        };
        if let Some(first) = settings.data.first() {
            let (name, source) = match added(first).filter(|_| settings.data.len() == 1) {
                Some(named) => named,
                None => {
                    let imported = import::read(&settings.data, &settings.import)?;
                    let summary = imported.summary;
                    let name = first.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                    summary.notes.iter().for_each(|note| notify(&printable(note)));
                    about_classes =
                        Some(format!(" ({} has label {})", summary.highest_label, summary.source.classes - 1));
                    given.push((summary.source.digest.clone(), imported.pack));
                    (name, summary.source)
                }
            };
            spec = spec
                .on_source(&name, source)
                .map_err(|error| BadInput(format!("{}: {error}", settings.spec.display())))?;
        }
        if let Some(path) = &settings.init {
            let refuse = |problem: &dyn std::fmt::Display| BadInput(format!("cannot start from {path:?}: {problem}"));
            let bytes = read_within(path, weights::MOST_BYTES).map_err(|error| refuse(&error))?;
            let weights = weights::decode(&spec, &bytes).map_err(|error| refuse(&error))?;
            spec = spec.with_init(&weights);
            given.extend(spec.init().map(|digest| (digest.to_owned(), weights.to_bytes())));
        }
        let outputs = Some(spec.graph().output().shape.size());
        let fits_the_classes = outputs == spec.source().map(|source| source.classes);
        let hint = about_classes.filter(|_| !fits_the_classes).unwrap_or_default();
        let plan = specs::plan(spec, &library)
            .map_err(|error| BadInput(format!("{}: {error}{hint}", settings.spec.display())))?;
        Ok(Self { plan, library, given })
    }

    /// Checks that this machine has the spec's blobs. A command that trains here must find that out before it starts.
    pub(crate) fn check_blobs(&self) -> Result<(), BadInput> {
        let mut missing = self
            .plan
            .spec()
            .blobs()
            .filter(|digest| self.given.iter().all(|(given, _)| given != digest) && !self.library.has(digest));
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
            (Some(source), _) => Pack::read(&self.blob(&source.digest)?)?.for_plan(plan)?,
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
        let given = self.given.iter().find(|(given, _)| given == digest);
        given.map_or_else(|| self.library.read(digest).map(Cow::Owned), |(_, bytes)| Ok(bytes.into()))
    }
}

fn read_within(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", most >> 20)));
    }
    Ok(bytes)
}
