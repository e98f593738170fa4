//! Weights, activations and images as tiles to look at.

use derby_spec::{Layer, LayerKind, Shape, Spec, Weights};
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
    let layers = spec.layers();
    let of_layer = |(index, layer): (usize, &Layer)| {
        let image =
            layers[..index].iter().rev().map(|before| before.input).find(|shape| matches!(shape, Shape::Image { .. }));
        let side = match layer.kind {
            LayerKind::Conv2d { kernel, .. } => kernel,
            LayerKind::Linear { .. } if layers[..index].iter().all(|before| before.fan_in().is_none()) => image?.side(),
            _ => return None,
        };
        let values = &weights.layer(index)[0].values;
        let count = values.len() / (side * side);
        (side <= LARGEST_SIDE)
            .then(|| sheet(title(index, layer, count, "filters"), side, &values[..count.min(MOST_TILES) * side * side]))
    };
    layers.iter().enumerate().filter_map(of_layer).collect()
}

/// Leaves out the layers that change nothing in evaluation.
pub(crate) fn activations(spec: &Spec, outputs: &[Vec<f32>]) -> Vec<Sheet> {
    let of_layer = |(index, (layer, values)): (usize, (&Layer, &Vec<f32>))| match (layer.kind, layer.output) {
        (LayerKind::Flatten | LayerKind::Dropout { .. } | LayerKind::Dropout2d { .. }, _) => None,
        (_, Shape::Image { channels, side }) => (side <= LARGEST_SIDE).then(|| {
            sheet(title(index, layer, channels, "channels"), side, &values[..channels.min(MOST_TILES) * side * side])
        }),
        (_, Shape::Flat { features }) => {
            let mut shown = values[..features.min(MOST_FEATURES)].to_vec();
            let (side, cut) = (
                (shown.len() - 1).isqrt() + 1,
                if features > MOST_FEATURES { format!("first {MOST_FEATURES} of ") } else { String::new() },
            );
            shown.resize(side * side, 0.0);
            Some(sheet(format!("{index} {}: {cut}{features} values", layer.kind.name()), side, &shown))
        }
    };
    spec.layers().iter().zip(outputs).enumerate().filter_map(of_layer).collect()
}

fn title(index: usize, layer: &Layer, count: usize, noun: &str) -> String {
    let cut = if count > MOST_TILES { format!("first {MOST_TILES} of ") } else { String::new() };
    format!("{index} {}: {cut}{count} {noun}", layer.kind.name())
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
