//! The convolution itself, which serves the forward pass and the input's gradient alike.
#![expect(unsafe_code, reason = "bounds are checked once for each task")]

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::tiles::{Destination, POINTS, Tiles};
use crate::buffer::LINE;
use crate::channels_last::cut::{Side, weight_sides};
use crate::channels_last::layout::Layout;
use crate::channels_last::product::{BLOCK_MULTIPLE, Block, block_rows, with_block_rows};
use crate::channels_last::sweep::Operands;
use crate::channels_last::workers::{Scratch, ScratchSize, Workers};
use crate::kernels::winograd::{self as transforms, both_ways};
use crate::kernels::{apart, load, load_unchecked, splat, store_unchecked, tally};
use crate::threads::Output;

/// The target's channels whose products exist at once.
const CHANNELS_AT_ONCE: usize = 32;

/// From this many channels on, the weights come from beyond the second-level cache, so a task uses each for more tiles.
const WIDE_CHANNELS: usize = 128;

pub(in crate::channels_last) struct Pass {
    pub source: Layout,
    pub target: Layout,
    pub panel: usize,
    /// Whether the taps count backward, as they do for the input's gradient.
    pub is_flipped: bool,
}

impl Pass {
    /// Returns the floats of the transformed weights, which are `[panel][point][source channel][channel of the panel]`.
    pub(in crate::channels_last) fn spare_floats(&self) -> usize {
        self.panel_floats() * (self.target.depth / self.panel)
    }

    pub(in crate::channels_last) fn scratch_size(&self) -> ScratchSize {
        ScratchSize { floats: POINTS * (self.input_stride() + self.product_stride()), ..ScratchSize::default() }
    }

    /// Writes the target, or `adds` to it.
    pub(in crate::channels_last) fn run(
        &self,
        workers: &mut Workers,
        operands: Operands,
        spare: &mut [f32],
        target: &mut [f32],
        adds: bool,
    ) {
        let level = workers.level;
        let transformed = &mut spare[..self.spare_floats()];
        let output = &Output::new(transformed);
        let panels = self.target.depth / self.panel;
        workers.blocks(1, weight_sides(self.source.shape.channels, panels), |_, [channels, panels], _| {
            for panel in panels {
                dispatch!(level, simd => self.transform_weights(simd, operands.weights, panel, channels.clone(), output));
            }
        });
        let samples = target.len() / self.target.size();
        assert!(operands.source.len() == samples * self.source.size());
        let (tiles, depth) = (samples * Tiles(self.target).in_sample(), self.target.depth);
        let sides = [
            Side { length: tiles, unit: block_rows(self.panel), most: self.task_tiles(), overhead: 6 },
            // Tasks that share some tiles each transform them.
            Side { length: depth, unit: CHANNELS_AT_ONCE, most: depth, overhead: 24 },
        ];
        let operands = Operands { weights: transformed, ..operands };
        let target = Output::new(target);
        workers.blocks(1, sides, |_, [tiles, channels], scratch| {
            let real = self.target.shape.channels.min(channels.end) - channels.start;
            tally::add([POINTS, tiles.len(), self.source.shape.channels, real]);
            let task = Task { pass: self, tiles, channels, operands, target: &target, adds };
            dispatch!(level, simd => with_block_rows!(simd, task.run(scratch)));
        });
    }

    /// Transforms one panel's weights for some of the source's channels.
    #[inline(always)]
    fn transform_weights<S: Simd>(
        &self,
        simd: S,
        weights: &[f32],
        panel: usize,
        channels: Range<usize>,
        to: &Output<f32>,
    ) {
        let (tap_floats, stride) = (self.source.shape.channels * self.panel, self.weight_stride());
        let from = &weights[panel * 9 * tap_floats..][..9 * tap_floats];
        assert!((panel + 1) * self.panel_floats() <= to.len && channels.end <= self.source.shape.channels);
        let to = to.start.wrapping_add(panel * self.panel_floats());
        for at in (channels.start * self.panel..channels.end * self.panel).step_by(S::f32s::LEN) {
            both_ways(
                simd,
                #[inline(always)]
                |tap| load(simd, from, if self.is_flipped { 8 - tap } else { tap } * tap_floats + at),
                #[inline(always)]
                |line| transforms::weights(simd, line),
                #[inline(always)]
                // SAFETY: the place lies within the panel, and no other task has these channels of it.
                |point, value| unsafe { store_unchecked(simd, to.add(point * stride + at), value) },
            );
        }
    }

    fn task_tiles(&self) -> usize {
        if self.source.depth >= WIDE_CHANNELS { 2 * BLOCK_MULTIPLE } else { BLOCK_MULTIPLE }
    }

    // Each stride between points has a spare cache line, so that the 36 points do not share one set of the cache.

    fn weight_stride(&self) -> usize {
        self.source.shape.channels * self.panel + LINE
    }

    fn input_stride(&self) -> usize {
        self.task_tiles() * self.source.depth + LINE
    }

    fn product_stride(&self) -> usize {
        self.task_tiles() * CHANNELS_AT_ONCE + LINE
    }

    fn panel_floats(&self) -> usize {
        POINTS * self.weight_stride()
    }
}

struct Task<'a> {
    pass: &'a Pass,
    tiles: Range<usize>,
    /// Of the target.
    channels: Range<usize>,
    operands: Operands<'a>,
    target: &'a Output<'a, f32>,
    adds: bool,
}

impl Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(&self, simd: S, scratch: &mut Scratch) {
        let pass = self.pass;
        let (panel, depth) = (pass.panel, pass.source.depth);
        assert!(panel == 2 * S::f32s::LEN && self.tiles.len().next_multiple_of(ROWS) <= pass.task_tiles());
        let (inputs, products) = scratch.floats.split_at_mut(POINTS * pass.input_stride());
        let products = &mut products[..POINTS * pass.product_stride()];
        let to = Destination {
            start: inputs.as_mut_ptr(),
            point_stride: pass.input_stride(),
            tile_stride: depth,
            panel_stride: panel,
        };
        let from = [self.operands.source, self.operands.zeros];
        // SAFETY: `inputs` has room for a task's tiles at each point.
        apart!(simd, unsafe { Tiles(pass.source).transform_inputs(simd, from, self.tiles.clone(), to) });
        for first in self.channels.clone().step_by(CHANNELS_AT_ONCE) {
            let channels = first..self.channels.end.min(first + CHANNELS_AT_ONCE);
            for point in 0..POINTS {
                for channel in channels.clone().step_by(panel) {
                    let weights =
                        &self.operands.weights[channel / panel * pass.panel_floats() + point * pass.weight_stride()..];
                    let inputs = inputs[point * pass.input_stride()..].as_ptr();
                    let products = products[point * pass.product_stride() + channel - first..].as_mut_ptr();
                    // SAFETY: both have room for whole blocks of tiles, and the weights have a panel for each channel.
                    apart!(simd, unsafe { self.multiply::<S, ROWS>(simd, inputs, weights.as_ptr(), products) });
                }
            }
            apart!(simd, self.write_outputs(simd, products, channels));
        }
    }

    /// # Safety
    ///
    /// `inputs` and `products` hold the task's tiles, rounded up to whole blocks.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        inputs: *const f32,
        weights: *const f32,
        products: *mut f32,
    ) {
        let Layout { shape, depth } = self.pass.source;
        for block in 0..self.tiles.len().div_ceil(ROWS) {
            let mut rows = [inputs; ROWS];
            for (index, row) in rows.iter_mut().enumerate() {
                *row = row.wrapping_add((block * ROWS + index) * depth);
            }
            let mut sums = Block::<S, ROWS>::new([splat(simd, 0.0); 2]);
            // SAFETY: the caller's promise.
            unsafe {
                sums.accumulate(simd, rows, 1, weights, shape.channels);
                sums.write(
                    simd,
                    ROWS,
                    false,
                    #[inline(always)]
                    |row| products.wrapping_add((block * ROWS + row) * CHANNELS_AT_ONCE),
                );
            }
        }
    }

    #[inline(always)]
    fn write_outputs<S: Simd>(&self, simd: S, products: &[f32], channels: Range<usize>) {
        let Operands { bias, zeros, .. } = self.operands;
        let stride = self.pass.product_stride();
        assert!(products.len() >= POINTS * stride);
        for (index, tile) in self.tiles.clone().enumerate() {
            let pixels = Tiles(self.pass.target).pixels::<16>(tile, 0);
            assert!(pixels.iter().flatten().all(|offset| offset + channels.end <= self.target.len));
            for channel in channels.clone().step_by(S::f32s::LEN) {
                let bias = load(simd, if bias.is_empty() { zeros } else { bias }, channel);
                let start = products.as_ptr().wrapping_add(index * CHANNELS_AT_ONCE + channel - channels.start);
                both_ways(
                    simd,
                    #[inline(always)]
                    // SAFETY: each point has room for a task's tiles.
                    |point| unsafe { load_unchecked(simd, start.add(point * stride)) },
                    #[inline(always)]
                    |line| transforms::output(simd, line),
                    #[inline(always)]
                    |pixel, value| {
                        let Some(offset) = pixels[pixel] else { return };
                        // SAFETY: the pixel lies within the target, and no other task has these channels of its tile.
                        unsafe {
                            let at = self.target.start.add(offset + channel);
                            store_unchecked(simd, at, value + if self.adds { load_unchecked(simd, at) } else { bias });
                        }
                    },
                );
            }
        }
    }
}
