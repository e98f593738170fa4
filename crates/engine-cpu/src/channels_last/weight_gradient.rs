//! A convolution's weight gradient: `gradient[k][o] = Σ_pixel patch[pixel][k] · dy[pixel][o]`.
//!
//! A task takes one block of the gradient. Where there are few blocks, the pixels are cut into parts too, whose sums are
//! then added in order. The parts follow from the shapes alone, so their memory does not grow with the threads.
#![expect(unsafe_code, reason = "bounds are checked once for each task")]

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::cut::Side;
use super::patches::Patches;
use super::product::{BLOCK_MULTIPLE, Block, block_rows, with_block_rows};
use super::workers::{STREAMED_FLOATS, Scratch, ScratchSize, Workers};
use crate::buffer::LINE;
use crate::kernels::{load, splat, store, tally};
use crate::threads::Output;

/// Pixels whose patches and gradients are copied at once.
const PIXELS_AT_ONCE: usize = 128;

/// A block has at most this many floats, rows and output channels, so that it and its copies stay in the second-level cache.
const BLOCK_FLOATS: usize = 36 * 1024;
const BLOCK_ROWS: usize = 288;
const BLOCK_CHANNELS: usize = 256;

/// The pixels are cut into enough parts for so many blocks of the largest size. More threads get smaller blocks.
const LEAST_TASKS: usize = 32;

/// Copying a float takes about as long as so many multiply-adds.
const COPY_COST: usize = 16;

/// A part of fewer pixels would cost more to add up than it gains.
const LEAST_PART_PIXELS: usize = 1024;

pub(super) struct WeightGradient {
    patches: Patches,
    panel: usize,
    block_rows: usize,
    block_panels: usize,
}

impl WeightGradient {
    pub(super) fn new(patches: Patches, panel: usize) -> Self {
        let evenly = |count: usize, most: usize| count.div_ceil(count.div_ceil(most));
        let block_panels = evenly(patches.output.depth / panel, BLOCK_CHANNELS / panel);
        let most_rows = (BLOCK_FLOATS / (block_panels * panel)).min(BLOCK_ROWS);
        Self {
            patches,
            panel,
            block_rows: evenly(patches.length(), most_rows).next_multiple_of(BLOCK_MULTIPLE),
            block_panels,
        }
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        ScratchSize {
            floats: PIXELS_AT_ONCE * (self.pitch() + self.block_panels * self.panel),
            ..ScratchSize::default()
        }
    }

    /// Returns the floats that the parts' sums take at most.
    pub(super) fn part_floats(&self) -> usize {
        if self.most_parts() > 1 { self.most_parts() * self.patches.length() * self.patches.output.depth } else { 0 }
    }

    /// `gradient` is laid out like the weights.
    pub(super) fn run(&self, workers: &mut Workers, [x, dy]: [&[f32]; 2], part_sums: &mut [f32], gradient: &mut [f32]) {
        let pixels = dy.len() / self.patches.output.depth;
        let part_pixels = pixels.div_ceil(self.most_parts().min(pixels / LEAST_PART_PIXELS).max(1));
        let parts = pixels.div_ceil(part_pixels);
        let (size, panel) = (gradient.len(), self.panel);
        let (length, panels) = (self.patches.length(), self.patches.output.depth / panel);
        assert!(size == length * panels * panel);
        let sums = &Output::new(if parts > 1 { &mut part_sums[..parts * size] } else { &mut *gradient });
        let sides = [
            Side { length, unit: block_rows(panel), most: self.block_rows, overhead: COPY_COST },
            Side { length: panels, unit: 1, most: self.block_panels, overhead: COPY_COST.div_ceil(panel) },
        ];
        let level = workers.level;
        workers.blocks(parts, sides, |part, [rows, panels], scratch| {
            let pixels = part * part_pixels..pixels.min((part + 1) * part_pixels);
            let channels = self.patches.output.shape.channels.min(panels.end * panel) - panels.start * panel;
            tally::add([pixels.len(), rows.len(), channels]);
            let task = Task { of: self, rows, panels, pixels, sums: sums.start.wrapping_add(part * size) };
            dispatch!(level, simd => with_block_rows!(simd, task.run(x, dy, scratch)));
        });
        if parts > 1 {
            let each = (STREAMED_FLOATS / parts).next_multiple_of(LINE);
            let part_sums = &part_sums[..parts * size];
            workers.chunks([(gradient, each)], |chunk, [totals], _| {
                totals.fill(0.0);
                for part in part_sums.chunks_exact(size) {
                    totals.iter_mut().zip(&part[chunk * each..]).for_each(|(total, sum)| *total += sum);
                }
            });
        }
    }

    fn blocks(&self) -> [usize; 2] {
        let panels = self.patches.output.depth / self.panel;
        [self.patches.length().div_ceil(self.block_rows), panels.div_ceil(self.block_panels)]
    }

    fn most_parts(&self) -> usize {
        LEAST_TASKS.div_ceil(self.blocks().iter().product())
    }

    /// An odd number of cache lines, so that the copied patches' columns spread over the whole cache.
    fn pitch(&self) -> usize {
        (self.block_rows.div_ceil(LINE) | 1) * LINE
    }
}

struct Task<'a> {
    of: &'a WeightGradient,
    rows: Range<usize>,
    panels: Range<usize>,
    pixels: Range<usize>,
    /// The start of this part's whole gradient.
    sums: *mut f32,
}

impl Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(&self, simd: S, x: &[f32], dy: &[f32], scratch: &mut Scratch) {
        let (patches, pitch) = (self.of.patches, self.of.pitch());
        let lanes = S::f32s::LEN;
        let panel = 2 * lanes;
        assert!(panel == self.of.panel && self.rows.len().next_multiple_of(ROWS) <= pitch);
        let (matrix, packed) = scratch.floats.split_at_mut(PIXELS_AT_ONCE * pitch);
        for first in self.pixels.clone().step_by(PIXELS_AT_ONCE) {
            let count = PIXELS_AT_ONCE.min(self.pixels.end - first);
            patches.gather(x, first..first + count, self.rows.clone(), pitch, matrix);
            for pixel in 0..count {
                let from = &dy[(first + pixel) * patches.output.depth + self.panels.start * panel..];
                for (index, from) in from.chunks_exact(panel).take(self.panels.len()).enumerate() {
                    let at = (index * count + pixel) * panel;
                    store(simd, packed, at, load(simd, from, 0));
                    store(simd, packed, at + lanes, load(simd, from, lanes));
                }
            }
            for row in self.rows.clone().step_by(ROWS) {
                let mut columns = [matrix.as_ptr(); ROWS];
                for (index, column) in columns.iter_mut().enumerate() {
                    *column = column.wrapping_add(row - self.rows.start + index);
                }
                for (index, packed) in self.panels.clone().zip(packed.chunks_exact(count * panel)) {
                    let mut sums = Block::<S, ROWS>::new([splat(simd, 0.0); 2]);
                    let start = self.sums.wrapping_add((index * patches.length() + row) * panel);
                    // SAFETY: the matrix has `count` rows with these columns. The places lie in this task's own block.
                    unsafe {
                        sums.accumulate(simd, columns, pitch, packed.as_ptr(), count);
                        sums.write(
                            simd,
                            self.rows.end - row,
                            first > self.pixels.start,
                            #[inline(always)]
                            |row| start.wrapping_add(row * panel),
                        );
                    }
                }
            }
        }
    }
}
