//! The changes to a net that the diagram offers.

use derby_spec::net::{LayerKind, Shape};
use serde_json::{Value, json};

use super::columns::{Column, Placed, prefix_of};
use crate::build::draft::Edit;

/// Returns the edit that makes a column larger or smaller: by its filters, its units or its blocks.
pub(super) fn resized(column: &Column, is_larger: bool) -> Option<Edit> {
    let head = column.head();
    let (field, size) = match head.layer.kind {
        LayerKind::Conv2d { channels, .. } => ("channels", channels),
        LayerKind::Linear { units, .. } => ("units", units),
        LayerKind::Residual if is_larger => return Some(insert(head, column.shown().index + 1, block())),
        LayerKind::Residual => {
            let last = column.blocks().skip(1).last()?;
            return Some(splice(head, last.index..column.shown().index + 1, Vec::new()));
        }
        _ => return None,
    };
    let size = if is_larger { (size + 1).next_power_of_two() } else { size.next_power_of_two() / 2 };
    (size > 0).then(|| set(&head.layer.path, field, size))
}

pub(super) fn set(path: &str, field: &str, value: usize) -> Edit {
    Edit::Set(format!("/layers/{}/{field}", path.replace('.', "/")), value.into())
}

/// Returns the edit that removes a column. What came after it still gets a flat input, if it had one.
pub(super) fn removed(column: &Column) -> Edit {
    let head = column.head();
    let last = column.layers.last().copied().unwrap_or(head);
    let flatten = (last.layer.output.is_flat && !head.layer.input.is_flat).then(|| json!({"type": "flatten"}));
    splice(head, head.index..last.index + 1, flatten.into_iter().collect())
}

/// Lists what can be added after these top layers, the first of which takes `input`. Each comes with its name.
pub(super) fn offers(layers: &[Placed], input: Shape) -> Vec<(&'static str, Edit)> {
    let end = layers.last().map_or(0, |last| last.index + 1);
    let output = layers.last().map_or(input, |last| last.layer.output);
    let flattening = layers.iter().find(|placed| !placed.layer.input.is_flat && placed.layer.output.is_flat);
    let image = flattening.map(|placed| (placed.index, placed.layer.input));
    let image = image.or((!output.is_flat).then_some((end, output)));
    let at = |index: usize, layers: Vec<Value>| Edit::Splice { prefix: String::new(), range: index..index, layers };
    let relu = || json!({"type": "relu"});
    let mut offers = Vec::new();
    if let Some((index, shape)) = image {
        let channels = if shape.channels < 4 { 8 } else { shape.channels };
        let convolution = json!({"type": "conv2d", "channels": channels, "kernel": 3, "padding": 1});
        offers.push(("Convolution", at(index, vec![convolution, relu()])));
        if shape.rows.min(shape.columns) > 1 {
            offers.push(("Pooling", at(index, vec![json!({"type": "max_pool", "size": 2})])));
        }
        offers.push(("Residual block", at(index, block())));
    }
    if output.is_flat {
        offers.push(("Dense layer", at(end, vec![json!({"type": "linear", "units": 32}), relu()])));
    }
    let before_flattening = image.map_or(end, |(index, _)| index);
    offers.push(("Batch norm", at(before_flattening, vec![json!({"type": "batch_norm"})])));
    offers.push(("Dropout", at(end, vec![json!({"type": "dropout", "p": 0.25})])));
    offers.push(("ReLU", at(before_flattening, vec![relu()])));
    offers
}

/// The editor fills the residual with layers that suit its place.
fn block() -> Vec<Value> {
    vec![json!({"type": "residual"}), json!({"type": "relu"})]
}

fn insert(beside: Placed, index: usize, layers: Vec<Value>) -> Edit {
    splice(beside, index..index, layers)
}

fn splice(beside: Placed, range: std::ops::Range<usize>, layers: Vec<Value>) -> Edit {
    Edit::Splice { prefix: prefix_of(&beside.layer.path).into(), range, layers }
}
