//! A draft's layers at any depth: those on offer, where each stands, and their shapes.
//!
//! A *path* such as `3.shortcut.1` names a layer. A *prefix* such as `3.shortcut.` names a list, and is empty for the top one.

use derby_spec::limits;
use derby_spec::net::{self, Layer, LayerType, Shape};
use serde_json::{Value, json};

/// The fields of a residual that hold layers.
pub(super) const BRANCHES: [&str; 2] = ["layers", "shortcut"];

/// A `LayerOffer` is one entry of the editor's menu of layers.
pub(super) struct LayerOffer {
    pub(super) name: &'static str,
    /// The layer as it is added.
    pub(super) template: Value,
    pub(super) meaning: &'static str,
    /// Whether it belongs before `flatten`.
    takes_image: bool,
}

pub(super) fn offers() -> impl Iterator<Item = LayerOffer> {
    LayerType::ALL.iter().map(|&kind| {
        let pool = || json!({"size": 2, "stride": 2, "padding": 0});
        let (mut template, meaning) = match kind {
            LayerType::Conv2d => (
                json!({"channels": 8, "kernel": 3, "stride": 1, "padding": 0, "bias": true}),
                "slides small filters over the image",
            ),
            LayerType::MaxPool => (pool(), "keeps each patch's largest value"),
            LayerType::AvgPool => (pool(), "keeps each patch's mean"),
            LayerType::GlobalAvgPool => (json!({}), "keeps each channel's mean"),
            LayerType::Linear => (json!({"units": 32, "bias": true}), "connects every input to every output"),
            LayerType::Flatten => (json!({}), "lays an image out as a list"),
            LayerType::Relu => (json!({}), "turns negative values to zero"),
            LayerType::Tanh => (json!({}), "squeezes values between −1 and 1"),
            LayerType::Sigmoid => (json!({}), "squeezes values between 0 and 1"),
            LayerType::Gelu => (json!({}), "fades negative values smoothly toward zero"),
            LayerType::BatchNorm => (json!({}), "rescales values by the batch's mean and spread"),
            LayerType::Dropout => (json!({"p": 0.25}), "zeroes random values in training"),
            LayerType::Dropout2d => (json!({"p": 0.25}), "zeroes random channels in training"),
            LayerType::Residual => (json!({}), "adds some layers' output to their input"),
        };
        let name: &str = kind.into();
        template["type"] = name.into();
        LayerOffer { name, template, meaning, takes_image: takes_image(kind) }
    })
}

fn takes_image(kind: LayerType) -> bool {
    use LayerType::*;
    match kind {
        Conv2d | MaxPool | AvgPool | GlobalAvgPool | Dropout2d | Residual => true,
        Linear | Flatten | Relu | Tanh | Sigmoid | Gelu | BatchNorm | Dropout => false,
    }
}

/// Returns a layer's `type` as the spec reads it.
pub(super) fn kind(layer: &Value) -> String {
    layer["type"].as_str().unwrap_or_default().trim().to_lowercase()
}

pub(super) fn is_residual(layer: &Value) -> bool {
    kind(layer) == "residual"
}

/// Returns the layers in one field of a draft or of a residual.
pub(super) fn list<'a>(parent: &'a Value, field: &str) -> &'a [Value] {
    parent[field].as_array().map_or(&[], Vec::as_slice)
}

/// Returns the JSON pointer of a path or of a prefix.
pub(super) fn pointer(path: &str) -> String {
    format!("/layers/{}", path.replace('.', "/")).trim_end_matches('/').into()
}

/// Splits a path into its list's prefix and its index there.
pub(super) fn split(path: &str) -> Option<(&str, usize)> {
    let (prefix, index) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
    Some((prefix, index.parse().ok()?))
}

/// Says whether the layer at `path` lies in the residual at `block`, at any depth.
pub(super) fn is_within(path: &str, block: &str) -> bool {
    path.strip_prefix(block).is_some_and(|rest| rest.starts_with('.'))
}

/// Lists a draft's layers depth first, each with its path.
pub(super) fn walk(draft: &Value) -> Vec<(String, &Value)> {
    fn visit<'a>(layers: &'a [Value], prefix: &str, found: &mut Vec<(String, &'a Value)>) {
        for (index, layer) in layers.iter().enumerate() {
            found.push((format!("{prefix}{index}"), layer));
            for branch in BRANCHES.into_iter().filter(|_| is_residual(layer)) {
                visit(list(layer, branch), &format!("{prefix}{index}.{branch}."), found);
            }
        }
    }
    let mut found = Vec::new();
    visit(list(draft, "layers"), "", &mut found);
    found
}

/// Returns the shape of a draft's images. One that is absent or wrong counts as MNIST's.
pub(super) fn image_shape(draft: &Value) -> Shape {
    let of_set = |field: &str| {
        let shape = &draft["data"][field]["shape"];
        Some(Shape::image(
            size(&shape[0], limits::CHANNELS)?,
            size(&shape[1], limits::SIDE)?,
            size(&shape[2], limits::SIDE)?,
        ))
    };
    of_set("synthetic").or_else(|| of_set("source")).unwrap_or(Shape::image(1, 28, 28))
}

fn size(value: &Value, most: usize) -> Option<usize> {
    value.as_u64().filter(|size| (1..=most as u64).contains(size)).map(|size| size as usize)
}

/// The shapes of a draft's layers, as far as they are sound.
pub(super) struct Outline {
    pub input: Shape,
    /// Depth first. A residual that is wrong is left out, and the sound layers inside it are not.
    pub layers: Vec<Layer>,
    pub is_complete: bool,
}

impl Outline {
    pub(super) fn of(draft: &Value) -> Self {
        let image = image_shape(draft);
        // The widest window covers the widest image and its border on both sides.
        let crop = size(&draft["augment"]["crop"], 3 * limits::SIDE);
        let input = crop.map_or(image, |side| Shape::image(image.channels, side, side));
        let mut outline = Self { input, layers: Vec::new(), is_complete: true };
        outline.extend(list(draft, "layers"), "", input);
        outline
    }

    fn extend(&mut self, layers: &[Value], prefix: &str, input: Shape) {
        let sound = net::outline(layers, input);
        let outputs: Vec<_> = sound.iter().filter(|layer| layer.depth() == 0).map(|layer| layer.output).collect();
        self.layers.extend(sound.into_iter().map(|layer| Layer { path: format!("{prefix}{}", layer.path), ..layer }));
        let Some(faulty) = layers.get(outputs.len()) else { return };
        self.is_complete = false;
        for branch in BRANCHES.into_iter().filter(|_| is_residual(faulty)) {
            let prefix = format!("{prefix}{}.{branch}.", outputs.len());
            self.extend(list(faulty, branch), &prefix, outputs.last().copied().unwrap_or(input));
        }
    }

    pub(super) fn find(&self, path: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.path == path)
    }

    /// Returns what a layer at this index of a list would get, unless an earlier one is wrong.
    pub(super) fn input_at(&self, prefix: &str, index: usize) -> Option<Shape> {
        match (index.checked_sub(1), prefix.trim_end_matches('.').rsplit_once('.')) {
            (Some(before), _) => self.find(&format!("{prefix}{before}")).map(|layer| layer.output),
            (None, Some((block, _))) => split(block).and_then(|(prefix, index)| self.input_at(prefix, index)),
            (None, None) => Some(self.input),
        }
    }
}

/// Returns the index in the top list at which a new layer is likely to fit.
pub(super) fn likely_index(layers: &[Value], new: &Value) -> usize {
    let takes_image = offers().any(|offer| offer.takes_image && new["type"] == offer.name);
    let first_flat = layers.iter().position(|layer| matches!(&*kind(layer), "flatten" | "global_avg_pool"));
    let last_linear = layers.iter().rposition(|layer| kind(layer) == "linear");
    first_flat.filter(|_| takes_image).or(last_linear).unwrap_or(layers.len())
}

/// Makes a layer with weights whose output has the shape of its input, as a residual needs.
pub(super) fn shape_keeping(input: Option<Shape>) -> Value {
    let channels = input.map_or(8, |shape| shape.channels);
    match input.is_some_and(|shape| shape.is_flat) {
        true => json!({"type": "linear", "units": channels}),
        false => json!({"type": "conv2d", "channels": channels, "kernel": 3, "stride": 1, "padding": 1}),
    }
}

/// Gives a new residual the usual layers, sized for its input. Any other layer stays as it is.
pub(super) fn filled(mut layer: Value, input: Option<Shape>) -> Value {
    if is_residual(&layer) && layer["layers"].is_null() {
        layer["layers"] = json!([shape_keeping(input), {"type": "relu"}, shape_keeping(input)]);
    }
    layer
}
