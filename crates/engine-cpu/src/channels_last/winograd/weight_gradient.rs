//! The weights' gradient: `Gᵀ [Σ_tile (Bᵀ · x · B) ⊙ (A · dy · Aᵀ)] G`.
//!
//! The tiles go through in *slabs*. All threads transform a slab, and then each block of each point's sum is one task.
#![expect(unsafe_code, reason = "bounds are checked once for each task")]

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::tiles::{Destination, POINTS, Tiles};
use crate::buffer::LINE;
use crate::channels_last::cut::{Side, weight_sides};
use crate::channels_last::layout::Layout;
use crate::channels_last::product::{Block, block_rows, with_block_rows};
use crate::channels_last::workers::Workers;
use crate::kernels::winograd::{self as transforms, both_ways};
use crate::kernels::{load, splat, store_unchecked, tally};
use crate::threads::Output;

const SLAB_TILES: usize = 128;
const TASK_TILES: usize = 8;
const THREADS_A_SLAB: usize = 4;

#[derive(Clone, Copy)]
struct Slab<'a> {
    floats: &'a [f32],
    tiles: usize,
    /// Whether it begins the sums.
    is_first: bool,
}

pub(in crate::channels_last) struct WeightGradient {
    pub input: Layout,
    pub output: Layout,
    pub panel: usize,
}

impl WeightGradient {
    pub(in crate::channels_last) fn spare_floats(&self) -> usize {
        POINTS * self.sum_stride() + self.slab_floats()
    }

    /// `gradient` is laid out like the weights. `zeros` is at least one pixel of either value.
    pub(in crate::channels_last) fn run(
        &self,
        workers: &mut Workers,
        [x, dy, zeros]: [&[f32]; 3],
        spare: &mut [f32],
        gradient: &mut [f32],
    ) {
        let level = workers.level;
        let (sums, spare) = spare.split_at_mut(POINTS * self.sum_stride());
        let tiles = dy.len() / self.output.size() * Tiles(self.output).in_sample();
        // Many threads take several slabs between two meetings, as far as the spare memory reaches.
        let at_once = SLAB_TILES * (spare.len() / self.slab_floats()).min(workers.count().div_ceil(THREADS_A_SLAB));
        let (channels, panels) = (self.input.shape.channels, self.output.depth / self.panel);
        let sides = [
            Side { length: channels, unit: block_rows(self.panel), most: channels, overhead: 2 },
            Side { length: panels * self.panel, unit: self.panel, most: self.output.depth, overhead: 4 },
        ];
        for first in (0..tiles).step_by(at_once) {
            let count = at_once.min(tiles - first);
            self.transform(workers, [x, dy, zeros], first..first + count, spare);
            let sums = &Output::new(sums);
            workers.blocks(POINTS, sides, |point, block, _| {
                let outputs = self.output.shape.channels.min(block[1].end) - block[1].start;
                tally::add([count, block[0].len(), outputs]);
                for (done, slab) in (0..count).step_by(SLAB_TILES).zip(spare.chunks_exact(self.slab_floats())) {
                    let slab = Slab { floats: slab, tiles: SLAB_TILES.min(count - done), is_first: first + done == 0 };
                    dispatch!(level, simd => with_block_rows!(simd, self.multiply(slab, point, &block, sums)));
                }
            });
        }
        let gradient = &Output::new(gradient);
        workers.blocks(1, weight_sides(channels, panels), |_, [channels, panels], _| {
            for panel in panels {
                dispatch!(level, simd => self.transform_sums(simd, sums, panel, channels.clone(), gradient));
            }
        });
    }

    /// Fills some slabs, which lie end to end: each has every point's inputs, and then every point's gradients.
    fn transform(&self, workers: &mut Workers, [x, dy, zeros]: [&[f32]; 3], tiles: Range<usize>, slabs: &mut [f32]) {
        let slabs = &Output::new(&mut slabs[..tiles.len().div_ceil(SLAB_TILES) * self.slab_floats()]);
        // A power of two, so that no task's tiles lie in two slabs.
        let each = 1 << (tiles.len() / (2 * workers.count())).clamp(1, TASK_TILES).ilog2();
        let level = workers.level;
        workers.run(tiles.len().div_ceil(each), &|task, _| {
            let done = task * each;
            let own = tiles.start + done..tiles.end.min(tiles.start + done + each);
            let to = |skipped: usize, [point_stride, tile_stride, panel_stride]: [usize; 3]| {
                let offset = done / SLAB_TILES * self.slab_floats() + skipped + done % SLAB_TILES * tile_stride;
                Destination { start: slabs.start.wrapping_add(offset), point_stride, tile_stride, panel_stride }
            };
            let inputs = to(0, [self.input_stride(), self.pitch(), self.panel]);
            let gradients = to(POINTS * self.input_stride(), [self.gradient_stride(), self.panel, self.packed_panel()]);
            // SAFETY: each point has room for a slab's tiles, and no other task has these.
            dispatch!(level, simd => unsafe {
                Tiles(self.input).transform_inputs(simd, [x, zeros], own.clone(), inputs);
                Tiles(self.output).transform_gradients(simd, [dy, zeros], own, gradients);
            });
        });
    }

    /// For one point, adds `Σ_tile inputs[tile][c] · gradients[panel][tile][o]` to a block of `sums[point][panel][c][o]`.
    #[inline(always)]
    fn multiply<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        slab: Slab,
        point: usize,
        [rows, outputs]: &[Range<usize>; 2],
        sums: &Output<f32>,
    ) {
        let (channels, pitch) = (self.input.shape.channels, self.pitch());
        let panel = 2 * S::f32s::LEN;
        assert!(panel == self.panel && rows.end <= channels && outputs.end <= self.output.depth);
        assert!((point + 1) * self.sum_stride() <= sums.len && slab.tiles <= SLAB_TILES);
        let (inputs, gradients) = slab.floats.split_at(POINTS * self.input_stride());
        let inputs = inputs[point * self.input_stride()..][..self.input_stride()].as_ptr();
        let gradients = gradients[point * self.gradient_stride()..][..self.gradient_stride()].as_ptr();
        for first in rows.clone().step_by(ROWS) {
            let mut columns = [inputs; ROWS];
            for (index, column) in columns.iter_mut().enumerate() {
                *column = column.wrapping_add(first + index);
            }
            for index in outputs.start / panel..outputs.end / panel {
                let mut block = Block::<S, ROWS>::new([splat(simd, 0.0); 2]);
                let start = sums.start.wrapping_add(point * self.sum_stride() + (index * channels + first) * panel);
                // SAFETY: a last block of columns reaches at most into the point's spare line. Only the task's own rows are written.
                unsafe {
                    block.accumulate(simd, columns, pitch, gradients.add(index * self.packed_panel()), slab.tiles);
                    block.write(
                        simd,
                        rows.end - first,
                        !slab.is_first,
                        #[inline(always)]
                        |row| start.wrapping_add(row * panel),
                    );
                }
            }
        }
    }

    /// Writes one panel's gradient for some of the input's channels.
    #[inline(always)]
    fn transform_sums<S: Simd>(&self, simd: S, sums: &[f32], panel: usize, channels: Range<usize>, to: &Output<f32>) {
        let (tap_floats, stride) = (self.input.shape.channels * self.panel, self.sum_stride());
        assert!((panel + 1) * 9 * tap_floats <= to.len && channels.end <= self.input.shape.channels);
        let (sums, to) = (&sums[panel * tap_floats..], to.start.wrapping_add(panel * 9 * tap_floats));
        for at in (channels.start * self.panel..channels.end * self.panel).step_by(S::f32s::LEN) {
            both_ways(
                simd,
                #[inline(always)]
                |point| load(simd, sums, point * stride + at),
                #[inline(always)]
                |line| transforms::weight_gradient(simd, line),
                #[inline(always)]
                // SAFETY: the place lies within the panel, and no other task has these channels of it.
                |tap, value| unsafe { store_unchecked(simd, to.add(tap * tap_floats + at), value) },
            );
        }
    }

    fn slab_floats(&self) -> usize {
        POINTS * (self.input_stride() + self.gradient_stride())
    }

    // Each of these has a spare cache line or an odd number of them, so that what is read together spreads over the cache.

    fn pitch(&self) -> usize {
        (self.input.depth.div_ceil(LINE) | 1) * LINE
    }

    fn packed_panel(&self) -> usize {
        SLAB_TILES * self.panel + 2 * LINE
    }

    fn input_stride(&self) -> usize {
        SLAB_TILES * self.pitch() + LINE
    }

    fn gradient_stride(&self) -> usize {
        self.output.depth / self.panel * self.packed_panel() + LINE
    }

    fn sum_stride(&self) -> usize {
        self.input.shape.channels * self.output.depth + LINE
    }
}
