//! Cuts a product into blocks, so that all threads finish together.
//!
//! Blocks only divide the results. No sum is split here, so a cut changes no bit.

use std::ops::Range;

/// One side of a product's results.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub length: usize,
    /// A block's side is a multiple of this.
    pub unit: usize,
    /// More would not fit the cache, or the scratch memory.
    pub most: usize,
    /// A block takes as long as if this side were so much longer, since it must fetch or copy its other operand.
    pub overhead: usize,
}

/// Returns the sides of a pass over a convolution's weights.
pub(super) fn weight_sides(channels: usize, panels: usize) -> [Side; 2] {
    [
        Side { length: channels, unit: 16, most: 256, overhead: 4 },
        Side { length: panels, unit: 1, most: 1, overhead: 0 },
    ]
}

/// Equal blocks, in each of some products of one size.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    lengths: [usize; 2],
    each: [usize; 2],
    counts: [usize; 2],
    products: usize,
}

impl Cut {
    /// Finds the blocks with which the last thread is expected to finish soonest.
    pub(super) fn new(threads: usize, products: usize, sides: [Side; 2]) -> Self {
        let options = |side: Side| {
            let sizes = (1..=side.most.min(side.length).div_ceil(side.unit)).rev().map(move |units| units * side.unit);
            let options = sizes.map(move |each| (each, side.length.div_ceil(each)));
            // Of the sizes that give as many blocks, the smallest is the most even.
            options.filter(move |&(each, count)| (each - side.unit) * count < side.length)
        };
        let lengths = sides.map(|side| side.length);
        let cuts = options(sides[1]).flat_map(|(width, across)| {
            options(sides[0]).map(move |(height, down)| Self {
                lengths,
                each: [height, width],
                counts: [down, across],
                products,
            })
        });
        let time = |cut: &Self| {
            let [height, width] = [0, 1].map(|side| (cut.each[side] + sides[side].overhead) as u64);
            // Threads do not keep step, so some wait for about half a block at the end.
            (2 * cut.tasks().div_ceil(threads) as u64 + u64::from(threads > 1)) * height * width
        };
        cuts.min_by_key(time).expect("no side is empty")
    }

    pub(super) fn tasks(self) -> usize {
        self.products * self.counts[0] * self.counts[1]
    }

    /// Returns a task's product, and its block. Neighbouring tasks differ on the first side.
    pub(super) fn block(self, task: usize) -> (usize, [Range<usize>; 2]) {
        let [down, across] = self.counts;
        let range =
            |side: usize, index: usize| index * self.each[side]..self.lengths[side].min((index + 1) * self.each[side]);
        (task / (down * across), [range(0, task % down), range(1, task / down % across)])
    }
}
