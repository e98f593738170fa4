//! A spec's net: its layers as they are written, and their shapes and sizes once they are checked.
//!
//! The enums here are exhaustive, so that the compiler names each place in our own crates that a new variant needs.

mod layer;
mod network;
mod parse;

pub use derby_graph::Shape;
pub(crate) use layer::Entry;
pub use layer::{Layer, LayerKind, LayerType};
pub(crate) use network::Network;
pub(crate) use parse::entries;

use crate::limits::Limits;

/// Gives an editor the shapes of these `layers`, depth first, up to the first top-level one that is wrong.
pub fn outline(layers: &[serde_json::Value], input: Shape) -> Vec<Layer> {
    outline_within(layers, input, &Limits::LATEST)
}

pub(crate) fn outline_within(layers: &[serde_json::Value], input: Shape, limits: &Limits) -> Vec<Layer> {
    let entries = layers.iter().enumerate().map_while(|(index, layer)| parse::entry(index.to_string(), layer).ok());
    Network::as_far_as_sound(entries, input, limits)
}
