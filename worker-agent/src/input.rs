//! What a run starts from: its spec, its data, and perhaps its first weights.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use derby_dataset::{BUILT_IN, Dataset, Pack, Samples};
use derby_files::weights;
use derby_spec::{Plan, Spec, Weights, limits, presets};

use crate::cli::InputOptions;
use crate::data;
use crate::exit::BadInput;
use crate::state::Library;

pub(crate) fn preset_names() -> String {
    presets::ALL.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

/// A set that the spec names, and that was added to `library`, becomes its `source`.
pub(crate) fn plan(mut spec: Spec, library: &Library) -> Result<Plan, BadInput> {
    let added = library.named();
    if let Some((name, source)) = added.iter().find(|(name, _)| name == spec.dataset() && spec.source().is_none()) {
        spec = spec.with_source(name, source.clone());
    }
    let known: Vec<_> =
        BUILT_IN.iter().copied().chain(added.iter().map(|(name, source)| (name.as_str(), source.size()))).collect();
    Plan::among(spec, &known).map_err(|error| BadInput(error.to_string()))
}

pub(crate) struct Inputs {
    pub plan: Plan,
    pub library: Library,
    /// What came from the command's own files, by digest.
    pub given: Vec<(String, Vec<u8>)>,
}

impl Inputs {
    pub(crate) fn of(spec: Spec, library: Library) -> Result<Self, BadInput> {
        Ok(Self { plan: plan(spec, &library)?, library, given: Vec::new() })
    }

    pub(crate) fn read(options: &InputOptions) -> Result<Self> {
        let (mut spec, library) = (spec_from(&options.spec)?, Library::locate(options.state_dir.clone()));
        let (mut given, mut about_classes) = (Vec::new(), String::new());
        let added = |path: &Path| {
            library.named().into_iter().find(|(name, _)| !path.exists() && path.as_os_str().eq_ignore_ascii_case(name))
        };
        if let Some(first) = options.data.first() {
            let (name, source) = match added(first).filter(|_| options.data.len() == 1) {
                Some(named) => named,
                None => {
                    let imported = data::import(&options.data, &options.switches)?;
                    let (summary, name) =
                        (imported.summary, first.file_stem().unwrap_or_default().to_string_lossy().into_owned());
                    summary.notes.iter().for_each(|note| crate::terminal::note(&crate::terminal::printable(note)));
                    about_classes = format!(" ({} has label {})", summary.highest_label, summary.source.classes - 1);
                    given.push((summary.source.digest.clone(), imported.pack));
                    (name, summary.source)
                }
            };
            spec = spec.with_source(&name, source);
        }
        if let Some(path) = &options.init {
            let refuse = |problem: &dyn std::fmt::Display| BadInput(format!("cannot start from {path:?}: {problem}"));
            let bytes = read_within(path, weights::MOST_BYTES).map_err(|error| refuse(&error))?;
            let weights = weights::decode(&spec, &bytes).map_err(|error| refuse(&error))?;
            spec = spec.with_init(&weights);
            given.extend(spec.init().map(|digest| (digest.to_owned(), weights.to_bytes())));
        }
        let plan = plan(spec, &library).map_err(|BadInput(error)| {
            BadInput(format!(
                "{}: {error}{}",
                options.spec.display(),
                if error.contains("classes") { &about_classes } else { "" }
            ))
        })?;
        Ok(Self { plan, library, given })
    }

    /// For a command that trains here, which must find out before it starts.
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

    pub(crate) fn data(&self) -> Result<Dataset> {
        macro_rules! mnist {
            ($part:literal, $limit:expr) => {
                Samples::from_idx(
                    include_bytes!(concat!("../../assets/mnist/", $part, "-images-idx3-ubyte.gz")),
                    include_bytes!(concat!("../../assets/mnist/", $part, "-labels-idx1-ubyte.gz")),
                    $limit,
                )
            };
        }
        let plan = &self.plan;
        Ok(match plan.spec().source() {
            Some(source) => Pack::read(&self.blob(&source.digest)?)?.for_plan(plan)?,
            None => Dataset::for_plan(plan, mnist!("train", plan.data().train)?, mnist!("t10k", plan.data().test)?)?,
        })
    }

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

/// A file, or else a preset's name.
pub(crate) fn spec_from(source: &Path) -> Result<Spec, BadInput> {
    if let Some(preset) = source.to_str().and_then(presets::find).filter(|_| !source.is_file()) {
        return Ok(preset.spec());
    }
    // One byte past the limit is enough for the parser to refuse a huge file.
    let mut text = Vec::new();
    File::open(source).and_then(|file| file.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut text)).map_err(
        |error| {
            BadInput(format!(
                "cannot read {source:?}: {error}; give a spec's JSON file, or a preset: {}",
                preset_names()
            ))
        },
    )?;
    Spec::parse(text).map_err(|error| BadInput(format!("{}: {error}", source.display())))
}

fn read_within(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", most >> 20)));
    }
    Ok(bytes)
}

/// A file's text. Stray bytes come out as replacement characters.
pub(crate) fn text(bytes: &[u8]) -> String {
    derby_spec::decode_text(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
}
