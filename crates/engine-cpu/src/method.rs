//! The fixed rule that chooses between the engine's two ways of filling a vector, and how many threads pay.

use std::num::NonZeroUsize;

use derby_graph::{Graph, Operation, Operator};
use derby_spec::Plan;

use crate::threads::Threads;
use crate::tiled;

/// A convolution is wide if it has at least this many channels on both sides.
const WIDE_CHANNELS: usize = 64;

/// With more values than this in one sample's forward pass, a tile fits no cache.
const MOST_TILED_VALUES: u64 = 1 << 21;

/// Forward FLOPs in a step for each thread. With fewer, threads spend longer meeting than working.
const LEAST_FLOPS_A_THREAD: u64 = 1_000_000;

/// With channels in the lanes they meet for each operation, so a thread also needs this many for each of those.
const LEAST_FLOPS_A_MEETING: u64 = 100_000;

/// A tile goes to one thread. Channels in the lanes are slower on a narrow net, and take over only with so many times the threads.
const THREADS_A_TILE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Samples in the lanes, for small chains.
    Tiled,
    /// Channels in the lanes, for every other graph.
    ChannelsLast,
}

impl Method {
    /// Returns the method for training on at most `threads`, and how many of those pay.
    pub(crate) fn with_threads(plan: &Plan, lanes: usize, threads: NonZeroUsize) -> (Self, usize) {
        let graph = plan.spec().graph();
        let flops = plan.spec().flops().saturating_mul(plan.batch_size() as u64);
        let most = threads.get().min(Threads::MOST_THREADS) as u64;
        let with_each = |least: u64| (flops / least.max(LEAST_FLOPS_A_THREAD)).clamp(1, most) as usize;
        let operations = graph.operations().len() as u64;
        let is_short_of_tiles =
            with_each(operations * LEAST_FLOPS_A_THREAD) >= THREADS_A_TILE * plan.batch_size().div_ceil(lanes);
        match Self::of(&graph) {
            Self::Tiled if !is_short_of_tiles => (Self::Tiled, with_each(LEAST_FLOPS_A_THREAD)),
            _ => (Self::ChannelsLast, with_each(operations * LEAST_FLOPS_A_MEETING)),
        }
    }

    /// Returns the method that is faster on one thread.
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
