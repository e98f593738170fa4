//! What a run starts from: its spec and its data.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use derby_dataset::{DataError, Dataset, Samples};
use derby_spec::{Plan, Spec, SpecError, limits, presets};

use crate::exit::BadInput;

pub(crate) fn preset_names() -> String {
    presets::ALL.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

pub(crate) fn plan(spec: impl AsRef<[u8]>) -> Result<Plan, SpecError> {
    Plan::among(Spec::parse(spec)?, derby_dataset::BUILT_IN)
}

/// A file, or else a preset's name.
pub(crate) fn plan_from(source: &Path) -> Result<Plan, BadInput> {
    let text = match source.to_str().and_then(presets::find) {
        Some(preset) if !source.is_file() => preset.spec().to_json().into_bytes(),
        _ => read_bounded(source).map_err(|error| {
            BadInput(format!(
                "cannot read {source:?}: {error}; give a spec's JSON file, or a preset: {}",
                preset_names()
            ))
        })?,
    };
    plan(text).map_err(|error| BadInput(format!("{}: {error}", source.display())))
}

/// One byte past the limit is enough for the parser to refuse a huge file.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)?.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut text)?;
    Ok(text)
}

pub(crate) fn data(plan: &Plan) -> Result<Dataset, DataError> {
    macro_rules! mnist {
        ($part:literal, $limit:expr) => {
            Samples::from_idx(
                include_bytes!(concat!("../../assets/mnist/", $part, "-images-idx3-ubyte.gz")),
                include_bytes!(concat!("../../assets/mnist/", $part, "-labels-idx1-ubyte.gz")),
                $limit,
            )
        };
    }
    Dataset::for_plan(plan, mnist!("train", plan.data().train)?, mnist!("t10k", plan.data().test)?)
}

/// A file's text. Stray bytes come out as replacement characters.
pub(crate) fn text(bytes: &[u8]) -> String {
    derby_spec::decode_text(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
}
