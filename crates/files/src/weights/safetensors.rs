//! The safetensors format, and what Digit Derby keeps in its metadata.

use std::borrow::Cow;

use derby_dataset::blob::Details;
use derby_spec::{Plan, Spec, Weights};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::state_dict::{Float, STEP_COUNT, StateDict, Tensor, shown};

/// A reader skips entries of the metadata that it does not know, so a new entry needs no new version.
const FORMAT_VERSION: u32 = 1;

/// The entry with the [`Details`] of the set that the net was trained on.
const DETAILS: &str = "set";

/// Returns the file for the weights that a run of this plan ends with.
pub fn encode(plan: &Plan, weights: &Weights) -> Vec<u8> {
    encode_with(plan, weights, None)
}

/// Does the same as [`encode`], and keeps the names of the set's classes and its statistics in the file too.
pub fn encode_with(plan: &Plan, weights: &Weights, details: Option<&Details>) -> Vec<u8> {
    let mut entries = Vec::new();
    for operation in plan.spec().graph().operations() {
        for tensor in weights.layer(operation.layer) {
            let bytes: Vec<u8> = tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect();
            entries.push((operation.tensor_name(tensor.name), Dtype::F32, tensor.shape.clone(), bytes));
        }
        if operation.parameters.as_ref().is_some_and(|parameters| parameters.running.is_some()) {
            let steps = (plan.total_steps() as i64).to_le_bytes();
            entries.push((operation.tensor_name(STEP_COUNT), Dtype::I64, Vec::new(), steps.into()));
        }
    }
    let view = |dtype, shape: &[usize], bytes| TensorView::new(dtype, shape.into(), bytes).expect("they fit the shape");
    let views = entries.iter().map(|(name, dtype, shape, bytes)| (name.clone(), view(*dtype, shape, bytes)));
    let own = [("format", "pt".into()), ("derby_version", FORMAT_VERSION.to_string()), ("spec", plan.spec().to_json())];
    serialize(views.collect(), own.map(|(key, value)| (key.to_owned(), value)), details)
}

/// Adds a set's details to a file from [`encode`]. It is for a host that knows more of the set than the run's host did.
pub fn with_details(file: Vec<u8>, details: Option<&Details>) -> Vec<u8> {
    let Some(details) = details else { return file };
    let metadata = SafeTensors::read_metadata(&file).ok().and_then(|(_, header)| header.metadata().clone());
    let tensors = SafeTensors::deserialize(&file).ok().map(|file| file.tensors());
    tensors.zip(metadata).map(|(tensors, metadata)| serialize(tensors, metadata, Some(details))).unwrap_or(file)
}

fn serialize(
    tensors: Vec<(String, TensorView)>,
    metadata: impl IntoIterator<Item = (String, String)>,
    details: Option<&Details>,
) -> Vec<u8> {
    let details = details.and_then(|details| Some((DETAILS.into(), serde_json::to_string(details).ok()?)));
    let file = safetensors::serialize(tensors, Some(metadata.into_iter().chain(details).collect()));
    with_sorted_header(file.expect("the header is far below the format's limit"))
}

/// The library writes the metadata in a random order, and equal weights are to have one digest.
fn with_sorted_header(mut file: Vec<u8>) -> Vec<u8> {
    let mut values = serde_json::Deserializer::from_slice(&file[8..]).into_iter::<serde_json::Value>();
    if let Some(sorted) = values.next().and_then(Result::ok).map(|header| header.to_string()) {
        let end = 8 + values.byte_offset();
        file[8..end].copy_from_slice(sorted.as_bytes());
    }
    file
}

/// Returns the spec that a file was saved with, if it has one.
pub fn spec_of(bytes: &[u8]) -> Option<Spec> {
    Spec::read(entry(bytes, "spec")?).ok()
}

/// Returns what a file knows of the set that its net was trained on.
pub fn details_of(bytes: &[u8]) -> Option<Details> {
    serde_json::from_str(&entry(bytes, DETAILS)?).ok()
}

fn entry(bytes: &[u8], key: &str) -> Option<String> {
    SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get(key).cloned()
}

pub(super) fn open(bytes: &[u8]) -> Result<StateDict<'_>, String> {
    if entry(bytes, "derby_version").and_then(|version| version.parse().ok()) > Some(FORMAT_VERSION) {
        return Err("a newer Digit Derby saved it; upgrade".into());
    }
    let file = SafeTensors::deserialize(bytes).map_err(|error| {
        let cause = shown(&error.to_string());
        format!("it is not safetensors or a file of torch.save, or is cut short ({cause}); save or fetch it again")
    })?;
    StateDict::new(file.tensors().into_iter().map(|(name, view)| {
        let float = match view.dtype() {
            Dtype::F16 => Ok(Float::F16),
            Dtype::BF16 => Ok(Float::BF16),
            Dtype::F32 => Ok(Float::F32),
            Dtype::F64 => Ok(Float::F64),
            other => Err(format!("{other:?}")),
        };
        let data = view.data();
        let bytes = Box::new(move || Ok(Cow::Borrowed(data)));
        (name, Tensor { shape: view.shape().into(), float, bytes, position: None })
    }))
}
