//! Weights as safetensors, named, shaped and typed as the `state_dict` of the matching PyTorch module.
//!
//! A tensor's name starts with its layer's name, or else its path. So the ResNet presets' files are torchvision's.

use std::collections::BTreeSet;

use derby_spec::net::{Layer, LayerKind};
use derby_spec::{Plan, Spec, Weights};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const FORMAT_VERSION: u32 = 1;
const STEP_COUNT: &str = "num_batches_tracked";
const OWN_SPEC: &str = "use the spec that it was trained with";

/// Room for the largest net of version 1, in float64.
pub const MOST_BYTES: u64 = 512 << 20;

/// What is wrong with a file of weights, and the cure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WeightsError(String);

/// Says what to do if a file's head, the last layer with weights, was trained for another number of classes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherHead<'a> {
    /// The error ends with this cure.
    Refuse(&'a str),
    /// The head gets the weights with which the spec would start by itself.
    Replace,
}

/// Returns the most bytes that a file for this spec's net may have.
#[doc(hidden)]
pub fn most_bytes(spec: &Spec) -> u64 {
    // Float64, and as much again for batch norm's running statistics and for a head with more classes.
    MOST_BYTES.max(16 * spec.parameters())
}

/// Returns the file for the weights that a run of this plan ends with.
pub fn encode(plan: &Plan, weights: &Weights) -> Vec<u8> {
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
    let views =
        entries.iter().map(|(name, dtype, shape, bytes)| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
    let metadata =
        [("format", "pt".into()), ("derby_version", FORMAT_VERSION.to_string()), ("spec", plan.spec().to_json())];
    let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    let encoded = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(metadata)));
    with_sorted_header(encoded.expect("each tensor's bytes fit its shape"))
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

/// Reads a file that fits this spec's net, whatever program saved it.
pub fn decode(spec: &Spec, bytes: &[u8]) -> Result<Weights, WeightsError> {
    decode_with(spec, bytes, OtherHead::Refuse(OWN_SPEC)).map(|(weights, _)| weights)
}

/// Does the same as [`decode`]. If the head was replaced, it also returns a note that says so.
#[doc(hidden)]
pub fn decode_with(
    spec: &Spec,
    bytes: &[u8],
    other_head: OtherHead,
) -> Result<(Weights, Option<String>), WeightsError> {
    read(spec, bytes, other_head).map_err(WeightsError)
}

fn read(spec: &Spec, bytes: &[u8], other_head: OtherHead) -> Result<(Weights, Option<String>), String> {
    let file = open(bytes)?;
    let graph = spec.graph();
    let mut weights = Weights::initial(spec);
    let mut unused: BTreeSet<_> = file.names().into_iter().filter(|name| !name.ends_with(STEP_COUNT)).collect();
    let head = head_of(spec);
    let mut note = None;
    for operation in graph.operations() {
        let layer = &spec.net()[operation.layer];
        for (slot, wanted) in operation.tensors().enumerate() {
            let name = operation.tensor_name(wanted.name);
            let found = file
                .tensor(&name)
                .map_err(|_| format!("it has no `{name}`, which {} needs; {OWN_SPEC}", title(layer)))?;
            unused.remove(name.as_str());
            if slot == 0
                && head == Some(operation.layer)
                && let Some(theirs) = other_count(found.shape(), &wanted.shape)
            {
                let ours = wanted.shape[0];
                if let OtherHead::Refuse(cure) = other_head {
                    return Err(format!(
                        "its `{name}` is for {theirs} classes, and {} has {ours}; {cure}",
                        title(layer)
                    ));
                }
                note = Some(format!(
                    "The weights are for {theirs} classes, so {} starts afresh with {ours}.",
                    title(layer)
                ));
            }
            // A batch norm after the head has a value for each class too.
            if note.is_some() {
                continue;
            }
            if found.shape() != wanted.shape {
                let (found, wanted) = (found.shape(), &wanted.shape);
                return Err(format!("its `{name}` is {found:?}, and {} needs {wanted:?}; {OWN_SPEC}", title(layer)));
            }
            weights.values_mut(operation.layer, slot).copy_from_slice(&floats(&name, &found)?);
        }
    }
    match unused.first() {
        Some(name) => Err(format!("its `{name:.40}` belongs to no layer of this net; {OWN_SPEC}")),
        None => Ok((weights, note)),
    }
}

fn open(bytes: &[u8]) -> Result<SafeTensors<'_>, String> {
    if entry(bytes, "derby_version")
        .is_some_and(|version| version.parse().is_ok_and(|version: u32| version > FORMAT_VERSION))
    {
        return Err("a newer Digit Derby saved it; upgrade".into());
    }
    SafeTensors::deserialize(bytes).map_err(|error| match bytes.starts_with(b"PK") {
        true => "it is a zip, as torch.save writes; save the state_dict with safetensors.torch.save_file".into(),
        false => format!("it is not safetensors, or is cut short ({error}); save or fetch it again"),
    })
}

/// Returns the number of the last layer with weights, if it has an output for each class and lies in no residual.
fn head_of(spec: &Spec) -> Option<usize> {
    let net = spec.net();
    let head =
        net.iter().rposition(|layer| matches!(layer.kind, LayerKind::Linear { .. } | LayerKind::Conv2d { .. }))?;
    let classes = net.iter().rfind(|layer| layer.depth() == 0)?.output.size();
    (net[head].depth() == 0 && net[head].output.channels == classes).then_some(head)
}

/// Returns a weight's number of outputs, if that is all in which it differs from the wanted shape.
fn other_count(found: &[usize], wanted: &[usize]) -> Option<usize> {
    found.split_first().filter(|&(&count, rest)| count != wanted[0] && rest == &wanted[1..]).map(|(&count, _)| count)
}

fn floats(name: &str, tensor: &TensorView) -> Result<Vec<f32>, String> {
    let values: Vec<f32> = match tensor.dtype() {
        Dtype::F32 => tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        Dtype::F64 => tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect(),
        other => return Err(format!("its `{name}` is {other:?}; save the model after model.float()")),
    };
    if !values.iter().all(|value| value.is_finite()) {
        return Err(format!(
            "its `{name}` has values that are not finite; use the weights of a run that did not diverge"
        ));
    }
    Ok(values)
}

fn title(layer: &Layer) -> String {
    format!("layer {} ({})", layer.path, layer.kind.name())
}

fn entry(bytes: &[u8], key: &str) -> Option<String> {
    SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get(key).cloned()
}
