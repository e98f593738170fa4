//! Reads a spec from a file or a preset, and plans it on this machine's data sets.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use derby_dataset::BUILT_IN;
use derby_spec::presets::{self, Preset};
use derby_spec::{DataSize, Plan, Source, Spec, SpecError, limits};
use serde_json::{Value, json};

use super::error::BadInput;
use super::library::Library;
use super::spec_changes::{self, Change};

/// In place of a file's name, this stands for standard input.
const STANDARD_INPUT: &str = "-";

/// The JSON Schema of a spec, for editors.
pub(crate) const SCHEMA: &str = include_str!("../../../assets/spec.schema.json");

/// The name under which an agent and a static site publish it.
pub(crate) const SCHEMA_FILE: &str = "spec.schema.json";

/// Lists the presets' names, for a message.
pub(crate) fn preset_names() -> String {
    presets::every().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

/// Returns the preset of this name, unless a file has it.
pub(super) fn preset(source: &Path) -> Option<Preset> {
    source.to_str().and_then(presets::named).filter(|_| !source.is_file())
}

/// Reads the spec in a file, or else the preset of that name, and makes the changes. It may name a set of `library`.
pub(crate) fn read(source: &Path, changes: &[Change], library: &Library) -> Result<Spec, BadInput> {
    let spec = match preset(source) {
        Some(preset) => changed(preset.spec(), changes, library),
        None => SpecFile::read(source, changes)?.on_own_set(library).map_err(|error| BadInput(error.to_string())),
    };
    spec.map_err(|error| in_file(source, &error))
}

/// Finds the mistakes in a spec's file that no data set would cure.
pub(crate) fn check_for_any_set(source: &Path, changes: &[Change]) -> Result<(), BadInput> {
    if preset(source).is_some() {
        return Ok(());
    }
    SpecFile::read(source, changes)?.mistake_on_any_set().map_or(Ok(()), |error| Err(in_file(source, &error)))
}

/// Makes changes to a spec that has its defaults filled in.
pub(crate) fn changed(spec: Spec, changes: &[Change], library: &Library) -> Result<Spec, BadInput> {
    if changes.is_empty() {
        return Ok(spec);
    }
    let mut json = spec.to_value();
    spec_changes::apply(&mut json, changes).map_err(BadInput)?;
    SpecFile(json).on_own_set(library).map_err(|error| BadInput(error.to_string()))
}

pub(super) fn in_file(path: &Path, error: &dyn Display) -> BadInput {
    let name = if path == STANDARD_INPUT { Path::new("standard input") } else { path };
    BadInput(format!("{}: {error}", name.display()))
}

/// A spec's JSON before it is checked. Whether its net fits depends on its set's images, so the set is put in first.
pub(super) struct SpecFile(Value);

impl SpecFile {
    pub(super) fn read(path: &Path, changes: &[Change]) -> Result<Self, BadInput> {
        // One byte past the limit is enough for the parser to refuse a huge file.
        let mut text = Vec::new();
        let mut read = |from: &mut dyn Read| from.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut text);
        let outcome = if path == STANDARD_INPUT {
            read(&mut io::stdin())
        } else {
            File::open(path).and_then(|mut file| read(&mut file))
        };
        outcome.map_err(|error| {
            BadInput(format!("cannot read {path:?}: {error}; give a spec's JSON file, or a preset: {}", preset_names()))
        })?;
        let mut json = Spec::read_json(text).map_err(|error| in_file(path, &error))?;
        spec_changes::apply(&mut json, changes).map_err(|problem| in_file(path, &problem))?;
        Ok(Self(json))
    }

    /// Checks it on the set that it names, which may be one that was added to `library`.
    pub(super) fn on_own_set(&self, library: &Library) -> Result<Spec, SpecError> {
        let data = &self.0["data"];
        let name = data["dataset"].as_str().filter(|_| data["source"].is_null() && data["synthetic"].is_null());
        let name = name.map(|name| name.trim().to_lowercase());
        match library.named().into_iter().find(|(added, _)| Some(added) == name.as_ref()) {
            Some((name, source)) => self.on_set(&name, Some(&source)),
            None => Spec::read(self.0.to_string()),
        }
    }

    /// Checks it on another set, and changes nothing else in it. MNIST has no `source`.
    pub(super) fn on_set(&self, name: &str, source: Option<&Source>) -> Result<Spec, SpecError> {
        let mut json = self.0.clone();
        if json.is_object() && (json["data"].is_object() || json["data"].is_null()) {
            json["data"]["dataset"] = name.into();
            json["data"]["source"] = json!(source);
            json["data"]["synthetic"].take();
        }
        Spec::read(json.to_string())
    }

    /// Finds a mistake that no set would cure, so that it shows before a large set is read.
    pub(super) fn mistake_on_any_set(&self) -> Option<SpecError> {
        let [small, large] = [[1, 28, 28], [3, 64, 48]].map(|shape| {
            let mut source = Source::new("0".repeat(64), DataSize::new(1, 1, 1));
            source.shape = shape;
            self.on_set("any", Some(&source)).err()
        });
        // A message that depends on the images names a shape, and so differs.
        small.filter(|small| Some(small) == large.as_ref())
    }
}

/// Plans a spec. A set that the spec names, and that was added to `library`, becomes its `source`.
pub(crate) fn plan(spec: Spec, library: &Library) -> Result<Plan, BadInput> {
    plan_among(spec, &library.named())
}

/// Does the same for someone who knows only these added sets.
pub(crate) fn plan_among(mut spec: Spec, added: &[(String, Source)]) -> Result<Plan, BadInput> {
    if let Some((name, source)) =
        added.iter().find(|(name, _)| name == spec.dataset() && spec.source().is_none() && spec.synthetic().is_none())
    {
        spec = spec.on_source(name, source.clone()).map_err(|error| BadInput(error.to_string()))?;
    }
    let known: Vec<_> =
        BUILT_IN.iter().copied().chain(added.iter().map(|(name, source)| (name.as_str(), source.size()))).collect();
    Plan::among(spec, &known).map_err(|error| BadInput(error.to_string()))
}
