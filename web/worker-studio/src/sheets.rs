//! Weights, activations and images as tiles to look at.

use derby_graph::{Operation, Operator, Pointwise};
use derby_spec::{Spec, Weights};
use derby_studio::Sheet;

const MOST_TILES: usize = 32;

/// Of a flat layer, which is folded into one square.
const MOST_FEATURES: usize = 1024;

/// Larger ones come only from much padding.
const LARGEST_SIDE: usize = 64;

pub(crate) fn images<'a>(images: impl IntoIterator<Item = &'a [u8; 784]>) -> Sheet {
    Sheet { title: String::new(), side: 28, shades: images.into_iter().flatten().copied().collect(), is_signed: false }
}

/// Each convolution's kernels, and the weights of a linear layer that sees a single image.
pub(crate) fn filters(spec: &Spec, weights: &Weights) -> Vec<Sheet> {
    let graph = spec.graph();
    let operations = graph.operations();
    let needs_gradient = graph.needs_gradient();
    let of_operation = |(index, operation): (usize, &Operation)| {
        let side = match operation.operator {
            Operator::Conv2d { window, .. } => window.size,
            Operator::Linear { .. } if !needs_gradient[operation.input().number] => {
                operations[..index]
                    .iter()
                    .rev()
                    .map(|before| before.input().shape)
                    .find(|shape| !shape.is_flat)?
                    .columns
            }
            Operator::Linear { .. }
            | Operator::GlobalAvgPool
            | Operator::Add
            | Operator::MaxPool(_)
            | Operator::AvgPool(_)
            | Operator::BatchNorm
            | Operator::Pointwise(_) => return None,
        };
        let values = &weights.layer(operation.layer)[0].values;
        let count = values.len() / (side * side);
        let title = format!("{}: {}{count} filters", label(spec, operation), first_of(count, MOST_TILES));
        (side <= LARGEST_SIDE).then(|| sheet(title, side, &values[..count.min(MOST_TILES) * side * side]))
    };
    operations.iter().enumerate().filter_map(of_operation).collect()
}

/// Leaves out the layers that change nothing in evaluation.
pub(crate) fn activations(spec: &Spec, outputs: &[Vec<f32>]) -> Vec<Sheet> {
    let of_operation = |(operation, values): (&Operation, &Vec<f32>)| {
        if matches!(operation.operator, Operator::Pointwise(Pointwise::Flatten | Pointwise::Dropout(_))) {
            return None;
        }
        let label = label(spec, operation);
        let shape = operation.output.shape;
        let count = shape.channels;
        if shape.is_flat {
            let mut shown = values[..count.min(MOST_FEATURES)].to_vec();
            let side = (shown.len() - 1).isqrt() + 1;
            shown.resize(side * side, 0.0);
            return Some(sheet(format!("{label}: {}{count} values", first_of(count, MOST_FEATURES)), side, &shown));
        }
        let title = format!("{label}: {}{count} channels", first_of(count, MOST_TILES));
        (shape.columns <= LARGEST_SIDE)
            .then(|| sheet(title, shape.columns, &values[..count.min(MOST_TILES) * shape.area()]))
    };
    spec.graph().operations().iter().zip(outputs).filter_map(of_operation).collect()
}

fn label(spec: &Spec, operation: &Operation) -> String {
    format!("{} {}", operation.layer, spec.layers()[operation.layer].kind.name())
}

fn first_of(count: usize, most: usize) -> String {
    if count > most { format!("first {most} of ") } else { String::new() }
}

/// Scaled by the largest value in size.
fn sheet(title: String, side: usize, values: &[f32]) -> Sheet {
    let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    Sheet {
        title,
        side,
        shades: values.iter().map(|value| (128.0 + 127.0 * value / largest).round() as u8).collect(),
        is_signed: true,
    }
}
