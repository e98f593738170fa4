//! Sums each channel over all of a batch's pixels, for batch norm and for biases.

use std::ops::Range;

use super::workers::{STREAMED_FLOATS, ScratchSize, Workers};

/// The pixels are cut into at most this many tasks.
const MOST_PARTS: usize = 64;

/// So many terms are added in float32, before their sum joins one in float64.
const SHORT_SUM: usize = 64;

/// Room for two sums of each channel, in each task.
pub(super) struct ChannelSums(Vec<f64>);

impl ChannelSums {
    pub(super) fn new(depth: usize) -> Self {
        Self(vec![0.0; MOST_PARTS * 2 * depth])
    }

    pub(super) fn bytes(depth: usize) -> u64 {
        (MOST_PARTS * 2 * size_of::<f64>()) as u64 * depth as u64
    }

    pub(super) fn scratch_size(depth: usize) -> ScratchSize {
        ScratchSize { floats: 2 * depth, ..ScratchSize::default() }
    }

    /// `add` adds the terms of some floats of a value, which are whole pixels, to two sums for each channel.
    pub(super) fn compute(
        &mut self,
        workers: &mut Workers,
        floats: usize,
        depth: usize,
        add: &(impl Fn(Range<usize>, [&mut [f32]; 2]) + Sync),
    ) -> [&[f64]; 2] {
        let part_floats = floats.div_ceil(MOST_PARTS).max(STREAMED_FLOATS).next_multiple_of(depth);
        let sums = &mut self.0[..floats.div_ceil(part_floats) * 2 * depth];
        workers.chunks([(&mut *sums, 2 * depth)], |part, [totals], scratch| {
            totals.fill(0.0);
            let end = floats.min((part + 1) * part_floats);
            for start in (part * part_floats..end).step_by(SHORT_SUM * depth) {
                let short = &mut scratch.floats[..2 * depth];
                short.fill(0.0);
                add(start..end.min(start + SHORT_SUM * depth), short.split_at_mut(depth).into());
                totals.iter_mut().zip(short).for_each(|(total, short)| *total += f64::from(*short));
            }
        });
        let (totals, others) = sums.split_at_mut(2 * depth);
        for part in others.chunks_exact(2 * depth) {
            totals.iter_mut().zip(part).for_each(|(total, sum)| *total += sum);
        }
        totals.split_at(depth).into()
    }
}
