//! Weights as safetensors, named, shaped and typed as the `state_dict` of the matching `torch.nn.Sequential`.

use anyhow::Result;
use derby_spec::{LayerKind, Plan, Weights};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

const FORMAT_VERSION: &str = "1";

pub(crate) fn encode(plan: &Plan, weights: &Weights) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for (index, layer) in plan.spec().layers().iter().enumerate() {
        for tensor in weights.layer(index) {
            let bytes: Vec<u8> = tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect();
            entries.push((format!("{index}.{}", tensor.name), Dtype::F32, tensor.shape.clone(), bytes));
        }
        if layer.kind == LayerKind::BatchNorm {
            let steps = (plan.total_steps() as i64).to_le_bytes();
            entries.push((format!("{index}.num_batches_tracked"), Dtype::I64, Vec::new(), steps.into()));
        }
    }
    let views =
        entries.iter().map(|(name, dtype, shape, bytes)| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
    let metadata = [("format", "pt"), ("derby_version", FORMAT_VERSION), ("spec", &plan.spec().to_json())];
    let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata))?)
}
