//! The weights' gradient: `Gᵀ [Σ_tile (Bᵀ · x · B) ⊙ (A · dy · Aᵀ)] G`.
//!
//! The tiles go through in *slabs*. All threads transform a slab, and then each point's sum is one task.
#![expect(unsafe_code, reason = "bounds are checked once for each task")]

use fearless_simd::{dispatch, prelude::*};

use super::tiles::{Destination, POINTS, Tiles};
use super::transforms::{self, both_ways};
use crate::buffer::LINE;
use crate::channels_last::layout::Layout;
use crate::channels_last::product::{Block, with_block_rows};
use crate::channels_last::workers::{Output, Workers};
use crate::kernels::{load, splat, store};

const SLAB_TILES: usize = 128;
const TASK_TILES: usize = 8;

pub(in crate::channels_last) struct WeightGradient {
    pub input: Layout,
    pub output: Layout,
    pub panel: usize,
}

impl WeightGradient {
    pub(in crate::channels_last) fn spare_floats(&self) -> usize {
        POINTS * (self.input_stride() + self.gradient_stride() + self.sum_stride())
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
        let (inputs, spare) = spare[..self.spare_floats()].split_at_mut(POINTS * self.input_stride());
        let (gradients, sums) = spare.split_at_mut(POINTS * self.gradient_stride());
        let tiles = dy.len() / self.output.size() * Tiles(self.output).in_sample();
        for first in (0..tiles).step_by(SLAB_TILES) {
            let count = SLAB_TILES.min(tiles - first);
            let slab = [Output::new(&mut *inputs), Output::new(&mut *gradients)];
            workers.run(count.div_ceil(TASK_TILES), &|task, _| {
                let within = task * TASK_TILES;
                let tiles = first + within..first + count.min(within + TASK_TILES);
                let to = |index: usize, [point_stride, tile_stride, panel_stride]: [usize; 3]| {
                    let start = slab[index].start.wrapping_add(within * tile_stride);
                    Destination { start, point_stride, tile_stride, panel_stride }
                };
                let inputs = to(0, [self.input_stride(), self.pitch(), self.panel]);
                let gradients = to(1, [self.gradient_stride(), self.panel, self.packed_panel()]);
                // SAFETY: each point has room for a slab, and no other task has these tiles.
                dispatch!(level, simd => unsafe {
                    Tiles(self.input).transform_inputs(simd, [x, zeros], tiles.clone(), inputs);
                    Tiles(self.output).transform_gradients(simd, [dy, zeros], tiles, gradients);
                });
            });
            workers.chunks([(&mut *sums, self.sum_stride())], |point, [sums], _| {
                let slab = [&inputs[point * self.input_stride()..], &gradients[point * self.gradient_stride()..]];
                dispatch!(level, simd => with_block_rows!(simd, self.multiply(slab, count, first > 0, sums)));
            });
        }
        let tap_floats = self.input.shape.channels * self.panel;
        workers.chunks([(gradient, 9 * tap_floats)], |index, [to], _| {
            dispatch!(level, simd => self.transform_sums(simd, &sums[index * tap_floats..], to));
        });
    }

    /// Sets one point's `sums[panel][c][o] = Σ_tile inputs[tile][c] · gradients[panel][tile][o]`, or `adds` to them.
    #[inline(always)]
    fn multiply<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        [inputs, gradients]: [&[f32]; 2],
        tiles: usize,
        adds: bool,
        sums: &mut [f32],
    ) {
        let (channels, pitch) = (self.input.shape.channels, self.pitch());
        let panel = 2 * S::f32s::LEN;
        assert!(
            panel == self.panel && inputs.len() >= self.input_stride() && gradients.len() >= self.gradient_stride()
        );
        for first in (0..channels).step_by(ROWS) {
            let mut columns = [inputs.as_ptr(); ROWS];
            for (index, column) in columns.iter_mut().enumerate() {
                *column = column.wrapping_add(first + index);
            }
            for index in 0..self.output.depth / panel {
                let mut block = Block::<S, ROWS>::new([splat(simd, 0.0); 2]);
                let start = sums[index * channels * panel..][..channels * panel][first * panel..].as_mut_ptr();
                // SAFETY: a last block of columns reaches at most into the point's spare line, and only real rows are written.
                unsafe {
                    block.accumulate(simd, columns, pitch, gradients.as_ptr().add(index * self.packed_panel()), tiles);
                    block.write(
                        simd,
                        channels - first,
                        adds,
                        #[inline(always)]
                        |row| start.wrapping_add(row * panel),
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn transform_sums<S: Simd>(&self, simd: S, sums: &[f32], gradient: &mut [f32]) {
        let tap_floats = self.input.shape.channels * self.panel;
        for at in (0..tap_floats).step_by(S::f32s::LEN) {
            both_ways(
                simd,
                #[inline(always)]
                |point| load(simd, sums, point * self.sum_stride() + at),
                #[inline(always)]
                |line| transforms::weight_gradient(simd, line),
                #[inline(always)]
                |tap, value| store(simd, gradient, tap * tap_floats + at, value),
            );
        }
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
