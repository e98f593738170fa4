//! The fixed rule that chooses between the engine's two ways of filling a vector.

use derby_graph::{Graph, Operation, Operator};

use crate::tiled;

/// A convolution is wide if it has at least this many channels on both sides.
const WIDE_CHANNELS: usize = 64;

/// With more values than this in one sample's forward pass, a tile fits no cache.
const MOST_TILED_VALUES: u64 = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Samples in the lanes, for small chains.
    Tiled,
    /// Channels in the lanes, for every other graph.
    ChannelsLast,
}

impl Method {
    pub(crate) fn of(graph: &Graph) -> Self {
        let operations = || graph.operations().iter();
        let products = |operation: &Operation| {
            operation
                .parameters
                .as_ref()
                .map_or(0, |tensors| tensors.fan_in() as u64 * operation.output.shape.size() as u64)
        };
        let is_wide = |operation: &&Operation| {
            let channels = operation.input().shape.channels.min(operation.output.shape.channels);
            matches!(operation.operator, Operator::Conv2d { .. }) && channels >= WIDE_CHANNELS
        };
        let is_mostly_wide =
            2 * operations().filter(is_wide).map(products).sum::<u64>() > operations().map(products).sum();
        let values: u64 = operations().map(|operation| operation.output.shape.size() as u64).sum();
        let is_small = values + graph.input().shape.size() as u64 <= MOST_TILED_VALUES;
        if tiled::can_compile(graph) && is_small && !is_mostly_wide { Self::Tiled } else { Self::ChannelsLast }
    }
}
