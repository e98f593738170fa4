//! Max and average pooling, with padding. A global average is one window of the whole image.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::layout::Layout;
use super::patches::Walk;
use super::workers::{Gradient, STREAMED_FLOATS, Workers};
use crate::kernels::{load, splat, store};

#[derive(Clone, Copy)]
pub(super) struct Pool {
    pub input: Layout,
    pub output: Layout,
    /// The window's rows and columns.
    pub size: [usize; 2],
    pub stride: usize,
    pub padding: usize,
}

impl Pool {
    /// `y[p] = max_tap x[p + tap]`. `winners` gets the bits of the first input pixel that has the maximum.
    pub(super) fn max(self, workers: &mut Workers, x: &[f32], [y, winners]: [&mut [f32]; 2]) {
        let (level, each) = (workers.level, task_floats(self.output));
        workers.chunks([(y, each), (winners, each)], |chunk, [y, winners], _| {
            dispatch!(level, simd => each_pixel(self.output, chunk * each, y.len(), #[inline(always)] |at, [sample, row, column]| {
                let x = &x[sample * self.input.size()..];
                let [rows, columns] = self.taps([row, column]);
                let first = rows.start * self.input.shape.columns + columns.start;
                for channel in panels(simd, self.input.depth) {
                    let mut best = load_panel(simd, x, first * self.input.depth + channel);
                    let mut winner = [label(simd, first); 2];
                    for row in rows.clone() {
                        for pixel in columns.clone().map(|column| row * self.input.shape.columns + column) {
                            let values = load_panel(simd, x, pixel * self.input.depth + channel);
                            for half in 0..2 {
                                let is_better = values[half].simd_gt(best[half]);
                                best[half] = is_better.select(values[half], best[half]);
                                winner[half] = is_better.select(label(simd, pixel), winner[half]);
                            }
                        }
                    }
                    store_panel(simd, y, at + channel, best);
                    store_panel(simd, winners, at + channel, winner);
                }
            }));
        });
    }

    /// `dx[winners[p]] += dy[p]`
    pub(super) fn max_gradient(self, workers: &mut Workers, [winners, dy]: [&[f32]; 2], dx: Gradient) {
        self.gather_gradient(workers, Some(winners), dy, dx);
    }

    /// `y[p] = Σ_tap x[p + tap] / taps`
    pub(super) fn average(self, workers: &mut Workers, x: &[f32], y: &mut [f32]) {
        let (level, each) =
            (workers.level, task_floats(self.output).div_ceil(self.size[0]).next_multiple_of(self.output.depth));
        workers.chunks([(y, each)], |chunk, [y], _| {
            dispatch!(level, simd => each_pixel(self.output, chunk * each, y.len(), #[inline(always)] |at, [sample, row, column]| {
                let x = &x[sample * self.input.size()..];
                let [rows, columns] = self.taps([row, column]);
                for channel in panels(simd, self.input.depth) {
                    let mut sums = [splat(simd, 0.0); 2];
                    for row in rows.clone() {
                        for pixel in columns.clone().map(|column| row * self.input.shape.columns + column) {
                            let values = load_panel(simd, x, pixel * self.input.depth + channel);
                            sums = [sums[0] + values[0], sums[1] + values[1]];
                        }
                    }
                    store_panel(simd, y, at + channel, [sums[0] * self.share(), sums[1] * self.share()]);
                }
            }));
        });
    }

    /// `dx[p + tap] += dy[p] / taps`
    pub(super) fn average_gradient(self, workers: &mut Workers, dy: &[f32], dx: Gradient) {
        self.gather_gradient(workers, None, dy, dx);
    }

    /// Each input pixel sums over the windows that cover it, so that no two tasks write one place.
    fn gather_gradient(self, workers: &mut Workers, winners: Option<&[f32]>, dy: &[f32], dx: Gradient) {
        let (level, each, is_begun) = (workers.level, task_floats(self.input), dx.is_begun);
        let Layout { shape: output, depth } = self.output;
        workers.chunks([(dx.values, each)], |chunk, [dx], _| {
            dispatch!(level, simd => each_pixel(self.input, chunk * each, dx.len(), #[inline(always)] |at, [sample, row, column]| {
                let [rows, columns] = self.windows([row, column]);
                let own = label(simd, row * self.input.shape.columns + column).to_bits();
                let zero = splat(simd, 0.0);
                for channel in panels(simd, depth) {
                    let mut sums = if is_begun { load_panel(simd, dx, at + channel) } else { [zero; 2] };
                    for row in rows.clone() {
                        for column in columns.clone() {
                            let from = ((sample * output.rows + row) * output.columns + column) * depth + channel;
                            let parts = load_panel(simd, dy, from);
                            if let Some(winners) = winners {
                                let winners = load_panel(simd, winners, from);
                                for half in 0..2 {
                                    sums[half] += winners[half].to_bits().simd_eq(own).select(parts[half], zero);
                                }
                            } else {
                                sums = [sums[0] + parts[0] * self.share(), sums[1] + parts[1] * self.share()];
                            }
                        }
                    }
                    store_panel(simd, dx, at + channel, sums);
                }
            }));
        });
    }

    fn share(self) -> f32 {
        1.0 / (self.size[0] * self.size[1]) as f32
    }

    /// Returns the rows and the columns of the image that an output pixel's window covers.
    #[inline(always)]
    fn taps(self, [row, column]: [usize; 2]) -> [Range<usize>; 2] {
        let inside = |at: usize, size: usize, side: usize| {
            (at * self.stride).saturating_sub(self.padding)..(at * self.stride + size - self.padding).min(side)
        };
        [inside(row, self.size[0], self.input.shape.rows), inside(column, self.size[1], self.input.shape.columns)]
    }

    /// Returns the rows and the columns of the windows that cover an input pixel.
    #[inline(always)]
    fn windows(self, [row, column]: [usize; 2]) -> [Range<usize>; 2] {
        let divided = |at: usize| if self.stride == 2 { at / 2 } else { at / self.stride };
        let covering = |at: usize, size: usize, side: usize| {
            divided((at + self.padding + self.stride).saturating_sub(size))..side.min(divided(at + self.padding) + 1)
        };
        [covering(row, self.size[0], self.output.shape.rows), covering(column, self.size[1], self.output.shape.columns)]
    }
}

fn task_floats(layout: Layout) -> usize {
    (STREAMED_FLOATS / 2).next_multiple_of(layout.depth)
}

/// Calls `work` for each pixel in some floats of a value: with its place among those, and its sample, row and column.
#[inline(always)]
fn each_pixel(layout: Layout, first: usize, floats: usize, mut work: impl FnMut(usize, [usize; 3])) {
    let mut walk = Walk::new([layout.shape.rows, layout.shape.columns], first / layout.depth);
    for at in (0..floats).step_by(layout.depth) {
        work(at, walk.advance());
    }
}

/// Lists each panel's first channel.
#[inline(always)]
fn panels<S: Simd>(_: S, depth: usize) -> impl Iterator<Item = usize> {
    (0..depth / (2 * S::f32s::LEN)).map(|panel| panel * 2 * S::f32s::LEN)
}

#[inline(always)]
fn label<S: Simd>(simd: S, pixel: usize) -> S::f32s {
    splat(simd, f32::from_bits(pixel as u32))
}

#[inline(always)]
fn load_panel<S: Simd>(simd: S, values: &[f32], at: usize) -> [S::f32s; 2] {
    let panel = &values[at..at + 2 * S::f32s::LEN];
    [load(simd, panel, 0), load(simd, panel, S::f32s::LEN)]
}

#[inline(always)]
fn store_panel<S: Simd>(simd: S, values: &mut [f32], at: usize, [low, high]: [S::f32s; 2]) {
    let panel = &mut values[at..at + 2 * S::f32s::LEN];
    store(simd, panel, 0, low);
    store(simd, panel, S::f32s::LEN, high);
}
