//! Chooses which of a net's weights and activations to show.

use derby_spec::net::{Layer, LayerKind, Shape};
use derby_spec::{Spec, Weights};
use derby_studio::{Palette, Sheet};

const MOST_TILES: usize = 32;

/// Of a flat layer, which is folded into one square.
const MOST_FEATURES: usize = 1024;

/// A net with more layers than this is *deep*. It shows only those outside its residuals, and fewer tiles of each output.
const MOST_LAYERS: usize = 40;
const MOST_TILES_OF_A_DEEP_NET: usize = 8;

/// Each convolution's kernels, and the weights of a linear layer that sees the image. Those that see its colours have them.
pub(crate) fn filters(spec: &Spec, weights: &Weights) -> Vec<Sheet> {
    shown_layers(spec).filter_map(|(number, _)| filters_of(spec, weights, number)).collect()
}

pub(crate) fn filters_of(spec: &Spec, weights: &Weights, number: usize) -> Option<Sheet> {
    let net = spec.net();
    let layer = &net[number];
    let is_first = net.iter().position(|layer| layer.parameters() > 0) == Some(number);
    let filter = match layer.kind {
        LayerKind::Conv2d { kernel, .. } => Shape::image(layer.input.channels, kernel, kernel),
        LayerKind::Linear { .. } if is_first => {
            net[..number].iter().map(|before| before.input).rfind(|shape| !shape.is_flat)?
        }
        _ => return None,
    };
    let palette = if is_first && filter.channels == 3 { Palette::Colour } else { Palette::Signed };
    let values = &weights.layer(number)[0].values;
    let tile = palette.channels() * filter.area();
    let count = values.len() / tile;
    let title = format!("{}: {}{count} filters", label(layer), first_of(count, MOST_TILES));
    Some(Sheet::new(title, palette, filter, &shades(&values[..count.min(MOST_TILES) * tile])))
}

/// Takes each layer's output, by its number. Leaves out the layers that change nothing in evaluation.
pub(crate) fn activations(spec: &Spec, outputs: &[Vec<f32>]) -> Vec<Sheet> {
    let most_tiles = if is_deep(spec) { MOST_TILES_OF_A_DEEP_NET } else { MOST_TILES };
    let of_layer = |(number, layer): (usize, &Layer)| {
        if matches!(layer.kind, LayerKind::Flatten | LayerKind::Dropout { .. } | LayerKind::Dropout2d { .. }) {
            return None;
        }
        let values = &outputs[number];
        let count = layer.output.channels;
        if layer.output.area() == 1 {
            let mut shown = values[..count.min(MOST_FEATURES)].to_vec();
            let side = (shown.len() - 1).isqrt() + 1;
            shown.resize(side * side, 0.0);
            let title = format!("{}: {}{count} values", label(layer), first_of(count, MOST_FEATURES));
            return Some(Sheet::new(title, Palette::Signed, Shape::image(1, side, side), &shades(&shown)));
        }
        let title = format!("{}: {}{count} channels", label(layer), first_of(count, most_tiles));
        let shown = &values[..count.min(most_tiles) * layer.output.area()];
        Some(Sheet::new(title, Palette::Signed, layer.output, &shades(shown)))
    };
    shown_layers(spec).filter_map(of_layer).collect()
}

/// Lists layers with their numbers in the order that they are computed, which puts a residual after those inside it.
fn shown_layers(spec: &Spec) -> impl Iterator<Item = (usize, &Layer)> {
    let numbers: Vec<_> = spec.graph().operations().iter().map(|operation| operation.layer).collect();
    numbers
        .into_iter()
        .map(|number| (number, &spec.net()[number]))
        .filter(|(_, layer)| layer.depth() == 0 || !is_deep(spec))
}

fn is_deep(spec: &Spec) -> bool {
    spec.net().len() > MOST_LAYERS
}

fn label(layer: &Layer) -> String {
    format!("{} {}", layer.path, layer.kind.name())
}

fn first_of(count: usize, most: usize) -> String {
    if count > most { format!("first {most} of ") } else { String::new() }
}

/// Scales values by the largest in size, with 128 for zero.
pub(crate) fn shades(values: &[f32]) -> Vec<u8> {
    let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    values.iter().map(|value| (128.0 + 127.0 * value / largest).round() as u8).collect()
}
