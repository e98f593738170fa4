//! A direct convolution, which serves the forward pass and the input's gradient alike:
//!
//! `target[pixel][o] = bias[o] + Σ_tap,c source[pixel + tap][c] · weights[tap][c][o]`
//!
//! It reads the source where it lies, through a table of addresses, in which a tap beyond the border points at zeros.
#![expect(unsafe_code, reason = "bounds are checked once for each task")]

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::cut::Side;
use super::layout::Layout;
use super::patches::{Patches, Walk};
use super::product::{BLOCK_MULTIPLE, Block, block_rows, with_block_rows};
use super::workers::{Scratch, ScratchSize, Workers};
use crate::kernels::{apart, load_unchecked, tally};
use crate::threads::Output;

/// Floats of the source in one task, and of the weights that it works on at once. Both stay in the second-level cache.
const SOURCE_FLOATS: usize = 32 * 1024;
const WEIGHT_FLOATS: usize = 32 * 1024;

/// With fewer channels than this, a tap is too short a loop, so whole patches are copied first.
const LEAST_CHANNELS: usize = 12;

#[derive(Clone, Copy)]
struct Tap {
    /// How many rows and columns it lies from a pixel's own place in the source.
    offset: [isize; 2],
    /// Its place among the weights' taps.
    index: usize,
}

/// One pass over a grid of target pixels.
pub(super) struct Sweep {
    source: Layout,
    target: Layout,
    grid: [usize; 2],
    /// A step in the grid is so many pixels in the source, and in the target.
    strides: [usize; 2],
    target_corner: [usize; 2],
    taps: Vec<Tap>,
    /// The weights' taps, of which `taps` may be a part.
    tap_count: usize,
    /// If this is set, the source's patches are copied, and each is one long tap.
    patches: Option<Patches>,
}

/// What a sweep reads.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub source: &'a [f32],
    /// As `[panel][tap][source channel][target channel of the panel]`.
    pub weights: &'a [f32],
    /// Empty for none.
    pub bias: &'a [f32],
    /// At least one pixel of the source, and one panel.
    pub zeros: &'a [f32],
}

impl Sweep {
    pub(super) fn forward(conv: Patches) -> Self {
        let Patches { input, output, window } = conv;
        let offset =
            |index: usize| [index / window.size, index % window.size].map(|at| at as isize - window.padding as isize);
        let copies = input.shape.channels < LEAST_CHANNELS && window.size > 1;
        let tap_count = if copies { 1 } else { window.size * window.size };
        Self {
            source: input,
            target: output,
            grid: [output.shape.rows, output.shape.columns],
            strides: [window.stride, 1],
            target_corner: [0; 2],
            taps: (0..tap_count).map(|index| Tap { offset: offset(index), index }).collect(),
            tap_count,
            patches: copies.then_some(conv),
        }
    }

    /// Returns the sweeps that take the output's gradient to the input's. Under a stride, only some taps reach an input
    /// pixel, so the pixels that the same taps reach get a sweep of their own. Other pixels get none.
    pub(super) fn backward(Patches { input, output, window }: Patches) -> Vec<Self> {
        let stride = window.stride;
        // For each first row or column: the taps that reach it, and from how far.
        let phases = |side: usize| {
            let reach = |first: usize| {
                let gaps = (0..window.size).map(|tap| (tap, (first + window.padding) as isize - tap as isize));
                let reaching = gaps.filter(|(_, gap)| gap % stride as isize == 0);
                (first, reaching.map(|(tap, gap)| (tap, gap / stride as isize)).collect::<Vec<_>>())
            };
            (0..stride.min(side)).map(reach).filter(|(_, taps)| !taps.is_empty()).collect::<Vec<_>>()
        };
        let across = phases(input.shape.columns);
        let mut sweeps = Vec::new();
        for (top, row_taps) in phases(input.shape.rows) {
            for (left, column_taps) in &across {
                let of_row = |&(y, down): &(usize, isize)| {
                    column_taps.iter().map(move |&(x, right)| Tap { offset: [down, right], index: y * window.size + x })
                };
                sweeps.push(Self {
                    source: output,
                    target: input,
                    grid: [input.shape.rows - top, input.shape.columns - left].map(|side| side.div_ceil(stride)),
                    strides: [1, stride],
                    target_corner: [top, *left],
                    taps: row_taps.iter().flat_map(of_row).collect(),
                    tap_count: window.size * window.size,
                    patches: None,
                });
            }
        }
        sweeps
    }

    /// Returns how many target pixels of a sample it writes.
    pub(super) fn area(&self) -> usize {
        self.grid[0] * self.grid[1]
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        let floats = self.patches.map_or(0, |patches| patches.length().saturating_mul(self.task_pixels()));
        ScratchSize { floats, offsets: (self.taps.len() + 1).saturating_mul(2 * self.task_pixels()), bytes: 0 }
    }

    /// Writes the target's pixels of the grid, or `adds` to them.
    pub(super) fn run(&self, workers: &mut Workers, panel: usize, operands: Operands, target: &mut [f32], adds: bool) {
        let samples = target.len() / self.target.size();
        let panels = self.target.depth / panel;
        assert!(operands.source.len() == samples * self.source.size() && operands.zeros.len() >= self.source.depth);
        assert!(operands.weights.len() >= self.tap_count * self.tap_length() * self.target.depth);
        let sides = [
            Side { length: samples * self.area(), unit: block_rows(panel), most: self.task_pixels(), overhead: 6 },
            Side { length: panels, unit: 1, most: panels, overhead: 1 },
        ];
        let target = Output::new(target);
        let level = workers.level;
        workers.blocks(1, sides, |_, [pixels, panels], scratch| {
            let channels = self.target.shape.channels.min(panels.end * panel) - panels.start * panel;
            tally::add([pixels.len(), self.taps.len(), self.tap_length(), channels]);
            let task = Task { sweep: self, pixels, panels, operands, target: &target, adds };
            dispatch!(level, simd => with_block_rows!(simd, task.run(panel, scratch)));
        });
    }

    fn tap_length(&self) -> usize {
        self.patches.map_or(self.source.shape.channels, Patches::length)
    }

    fn task_pixels(&self) -> usize {
        (SOURCE_FLOATS / self.tap_length() / BLOCK_MULTIPLE).clamp(2, 8) * BLOCK_MULTIPLE
    }
}

struct Task<'a> {
    sweep: &'a Sweep,
    pixels: Range<usize>,
    panels: Range<usize>,
    operands: Operands<'a>,
    target: &'a Output<'a, f32>,
    adds: bool,
}

impl Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(&self, simd: S, panel: usize, scratch: &mut Scratch) {
        let sweep = self.sweep;
        let Operands { mut source, weights, bias, zeros } = self.operands;
        assert!(panel == 2 * S::f32s::LEN);
        let length = sweep.tap_length();
        if let Some(patches) = sweep.patches {
            patches.gather(source, self.pixels.clone(), 0..length, length, &mut scratch.floats);
            source = &scratch.floats[..self.pixels.len() * length];
        }
        let block_length = (sweep.taps.len() + 1) * (ROWS + 1);
        let table = &mut scratch.offsets[..self.pixels.len().div_ceil(ROWS) * block_length];
        self.fill_table::<ROWS>(source, panel, table);
        let panel_floats = sweep.tap_count * length * panel;
        let at_once = (WEIGHT_FLOATS / panel_floats).max(1);
        for first_panel in self.panels.clone().step_by(at_once) {
            for (block, table) in table.chunks_exact(block_length).enumerate() {
                for index in first_panel..self.panels.end.min(first_panel + at_once) {
                    let product = Product {
                        table: table.as_ptr(),
                        weights: weights[index * panel_floats..].as_ptr(),
                        length,
                        bias: if bias.is_empty() { &zeros[..panel] } else { &bias[index * panel..][..panel] }.as_ptr(),
                        target: self.target.start.wrapping_add(index * panel),
                        rows: self.pixels.len() - block * ROWS,
                        adds: self.adds,
                    };
                    // SAFETY: `Sweep::run` has checked the lengths, and no other task has these pixels and this panel.
                    apart!(simd, unsafe { product.compute::<S, ROWS>(simd) });
                }
            }
        }
    }

    /// Each block of pixels gets lines of `1 + ROWS` numbers. The first has the number of further lines, and the pixels'
    /// offsets in the target. Each further one is for a tap that meets the image: its offset in a panel of weights, and the
    /// addresses that it reads. The last block repeats the last pixel.
    fn fill_table<const ROWS: usize>(&self, floats: &[f32], panel: usize, table: &mut [usize]) {
        let Sweep { source, target, grid, strides, target_corner: [top, left], ref taps, .. } = *self.sweep;
        let length = self.sweep.tap_length();
        let zeros = self.operands.zeros.as_ptr().expose_provenance();
        let address = |offset: usize| floats[offset..][..length].as_ptr().expose_provenance();
        let mut walk = Walk::new(grid, self.pixels.start);
        for (block, table) in table.chunks_exact_mut((taps.len() + 1) * (ROWS + 1)).enumerate() {
            let count = ROWS.min(self.pixels.len() - block * ROWS);
            let mut pixels = [[0; 3]; ROWS];
            for row in 0..ROWS {
                pixels[row] = if row < count { walk.advance() } else { pixels[count - 1] };
                let [sample, y, x] = pixels[row];
                let line = sample * target.shape.rows + top + y * strides[1];
                table[1 + row] = (line * target.shape.columns + left + x * strides[1]) * target.depth;
            }
            let mut lines = 0;
            for Tap { offset: [down, right], index } in taps {
                let line = &mut table[(lines + 1) * (ROWS + 1)..][..ROWS + 1];
                line[0] = index * length * panel;
                for (row, [sample, y, x]) in pixels.into_iter().enumerate() {
                    let y = (y * strides[0]).wrapping_add_signed(*down);
                    let x = (x * strides[0]).wrapping_add_signed(*right);
                    line[1 + row] = match self.sweep.patches {
                        Some(_) => address((block * ROWS + row.min(count - 1)) * length),
                        None if y >= source.shape.rows || x >= source.shape.columns => zeros,
                        None => address(((sample * source.shape.rows + y) * source.shape.columns + x) * source.depth),
                    };
                }
                lines += usize::from(line[1..].iter().any(|&address| address != zeros));
            }
            table[0] = lines;
        }
    }
}

/// One block of pixels times one panel.
struct Product {
    /// The block's lines.
    table: *const usize,
    weights: *const f32,
    /// Floats in a tap.
    length: usize,
    bias: *const f32,
    target: *mut f32,
    /// The pixels that are left, which may be more than a block's.
    rows: usize,
    adds: bool,
}

impl Product {
    /// # Safety
    ///
    /// All that the table names can be read, and a panel at each of its targets can be written.
    #[inline(always)]
    unsafe fn compute<S: Simd, const ROWS: usize>(&self, simd: S) {
        // SAFETY: the caller's promise.
        unsafe {
            let bias = [load_unchecked(simd, self.bias), load_unchecked(simd, self.bias.add(S::f32s::LEN))];
            let mut sums = Block::<S, ROWS>::new(bias);
            for line in 0..*self.table {
                let line = self.table.add((line + 1) * (ROWS + 1));
                let mut rows = [std::ptr::null(); ROWS];
                for (index, row) in rows.iter_mut().enumerate() {
                    *row = std::ptr::with_exposed_provenance(*line.add(1 + index));
                }
                sums.accumulate(simd, rows, 1, self.weights.add(*line), self.length);
            }
            sums.write(
                simd,
                self.rows,
                self.adds,
                #[inline(always)]
                |row| self.target.add(*self.table.add(1 + row)),
            );
        }
    }
}
