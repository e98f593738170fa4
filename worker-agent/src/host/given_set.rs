//! The data set that a command was given with `--data`.

use std::path::PathBuf;

use anyhow::Result;
use derby_dataset::blob::Details;
use derby_files::ImportOptions;
use derby_spec::{Normalisation, Source, Spec, SpecError};
use tempfile::NamedTempFile;

use super::error::BadInput;
use super::library::Library;
use super::specs::SpecFile;
use super::text::printable;
use super::{blob, import};

/// A set's name, with what is needed to put a spec on it.
pub(super) struct GivenSet {
    name: String,
    /// MNIST has none.
    source: Option<Source>,
    pub details: Details,
    /// For a set from files, this says where its highest label first stands.
    pub highest_label: Option<String>,
    pub blob: SetBlob,
}

/// Where a given set's blob is.
pub(super) enum SetBlob {
    /// It is in the library, or built in.
    Known,
    Memory(Vec<u8>),
    Draft(NamedTempFile),
}

impl GivenSet {
    /// Finds the set that a lone name stands for, or else reads the files. `notify` gets the remarks on them.
    pub(super) fn find(
        paths: &[PathBuf],
        options: &ImportOptions,
        library: &Library,
        notify: fn(&str),
        show: &dyn Fn(import::Progress),
    ) -> Result<Option<Self>> {
        let Some(first) = paths.first() else { return Ok(None) };
        let is_called =
            |name: &str| paths.len() == 1 && !first.exists() && first.as_os_str().eq_ignore_ascii_case(name);
        let known = |name, source, details| Self { name, source, details, highest_label: None, blob: SetBlob::Known };
        let added = library.named().into_iter().find(|(name, _)| is_called(name));
        if (is_called("mnist") || added.is_some()) && (options.size.is_some() || options.grey || options.colour) {
            let problem = "--size, --grey and --colour are for files; give them to `data add` with the set's files";
            return Err(BadInput(problem.into()).into());
        }
        if is_called("mnist") {
            let details = Details { mean: vec![0.1307], std: vec![0.3081], class_names: Vec::new() };
            return Ok(Some(known("mnist".into(), None, details)));
        }
        if let Some((name, source)) = added {
            let details = library.details(&name)?;
            return Ok(Some(known(name, Some(source), details)));
        }
        let set = import::read(paths, options, library, show)?;
        // A run holds a version 1 set in memory whatever its size.
        let (summary, blob) = match set.header().version > 1 && blob::is_large(set.header().samples_end()) {
            true => {
                notify(
                    "This large set is written to a temporary file. `digit-derby data add` would keep it for later.",
                );
                import::write(set, library).map(|(summary, draft)| (summary, SetBlob::Draft(draft)))?
            }
            false => set.into_bytes().map(|(summary, bytes)| (summary, SetBlob::Memory(bytes)))?,
        };
        summary.notes.iter().for_each(|note| notify(&printable(note)));
        Ok(Some(Self {
            name: first.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            highest_label: Some(format!("{} has label {}", summary.highest_label, summary.source.classes - 1)),
            source: Some(summary.source),
            details: summary.details,
            blob,
        }))
    }

    /// Puts a user's spec on the set, and changes nothing else in it.
    pub(super) fn attach(&self, file: &SpecFile) -> Result<Spec, SpecError> {
        file.on_set(&self.name, self.source.as_ref())
    }

    /// Adapts a preset to the set, and says so. `init` is the file of the weights that the run starts from.
    pub(super) fn adapt(&self, preset: &Spec, init: Option<&[u8]>, notify: fn(&str)) -> Result<Spec, SpecError> {
        let saved = init.map(derby_files::weights::spec_of);
        let normalisation = match &saved {
            Some(saved) => Normalisation::OfWeights(saved.as_ref()),
            None => Normalisation::OfSet { mean: &self.details.mean, std: &self.details.std },
        };
        let adapted = preset.adapted_to(&self.name, self.source.clone(), normalisation)?;
        adapted.note.as_deref().map(notify);
        Ok(adapted.spec)
    }
}
