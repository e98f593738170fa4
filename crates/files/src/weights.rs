//! Weights as safetensors, named, shaped and typed as the `state_dict` of the matching `torch.nn.Sequential`.

use derby_spec::{Plan, Spec, Weights};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const FORMAT_VERSION: u32 = 1;
const STEP_COUNT: &str = "num_batches_tracked";

/// Room for the largest net that a spec may have, in float64.
pub const MOST_BYTES: u64 = 512 << 20;

/// What is wrong with a file of weights, and the cure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WeightsError(String);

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
    let refuse = |problem: String| Err(WeightsError(problem));
    if entry(bytes, "derby_version")
        .is_some_and(|version| version.parse().is_ok_and(|version: u32| version > FORMAT_VERSION))
    {
        return refuse("a newer Digit Derby saved it; upgrade".into());
    }
    let file = match SafeTensors::deserialize(bytes) {
        Ok(file) => file,
        Err(_) if bytes.starts_with(b"PK") => {
            return refuse(
                "it is a zip, as torch.save writes; save the state_dict with safetensors.torch.save_file".into(),
            );
        }
        Err(error) => {
            return refuse(format!("it is not safetensors, or is cut short ({error}); save or fetch it again"));
        }
    };
    let mut weights = Weights::initial(spec);
    let mut unused = file.names();
    for operation in spec.graph().operations() {
        let index = operation.layer;
        let kind = spec.net()[index].kind.name();
        for (slot, wanted) in operation.tensors().enumerate() {
            let name = operation.tensor_name(wanted.name);
            let Ok(found) = file.tensor(&name) else {
                return refuse(format!(
                    "it has no `{name}`, which layer {index} ({kind}) needs; use the spec that it was trained with"
                ));
            };
            if found.shape() != wanted.shape {
                let (found, wanted) = (found.shape(), &wanted.shape);
                return refuse(format!(
                    "its `{name}` is {found:?}, and layer {index} ({kind}) needs {wanted:?}; use the spec that it was trained with"
                ));
            }
            let values: Vec<f32> = match found.dtype() {
                Dtype::F32 => found.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                Dtype::F64 => {
                    found.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect()
                }
                other => return refuse(format!("its `{name}` is {other:?}; save the model after model.float()")),
            };
            if !values.iter().all(|value| value.is_finite()) {
                return refuse(format!(
                    "its `{name}` has values that are not finite; use the weights of a run that did not diverge"
                ));
            }
            weights.values_mut(index, slot).copy_from_slice(&values);
            unused.retain(|other| *other != name);
        }
    }
    match unused.into_iter().filter(|name| !name.ends_with(STEP_COUNT)).min() {
        Some(name) => {
            refuse(format!("its `{name:.40}` belongs to no layer of this net; use the spec that it was trained with"))
        }
        None => Ok(weights),
    }
}

fn entry(bytes: &[u8], key: &str) -> Option<String> {
    SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get(key).cloned()
}
