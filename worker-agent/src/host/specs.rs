//! Reads a spec from a file or a preset, and plans it on this machine's data sets.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use derby_dataset::BUILT_IN;
use derby_spec::presets::{self, Preset};
use derby_spec::{Plan, Spec, limits};

use super::error::BadInput;
use super::library::Library;

/// Lists the presets' names, for a message.
pub(crate) fn preset_names() -> String {
    presets::every().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

/// Returns the preset of this name, unless a file has it.
pub(crate) fn preset(source: &Path) -> Option<Preset> {
    source.to_str().and_then(presets::named).filter(|_| !source.is_file())
}

/// Reads the spec in a file, or else the preset of that name.
pub(crate) fn read(source: &Path) -> Result<Spec, BadInput> {
    if let Some(preset) = preset(source) {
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
    Spec::read(text).map_err(|error| BadInput(format!("{}: {error}", source.display())))
}

/// Plans a spec. A set that the spec names, and that was added to `library`, becomes its `source`.
pub(crate) fn plan(mut spec: Spec, library: &Library) -> Result<Plan, BadInput> {
    let added = library.named();
    if let Some((name, source)) =
        added.iter().find(|(name, _)| name == spec.dataset() && spec.source().is_none() && spec.synthetic().is_none())
    {
        spec = spec.on_source(name, source.clone()).map_err(|error| BadInput(error.to_string()))?;
    }
    let known: Vec<_> =
        BUILT_IN.iter().copied().chain(added.iter().map(|(name, source)| (name.as_str(), source.size()))).collect();
    Plan::among(spec, &known).map_err(|error| BadInput(error.to_string()))
}
