//! Max and average pooling, with padding. A global average is one window of the whole image.

use fearless_simd::{dispatch, prelude::*};

use super::layout::Layout;
use super::workers::{Gradient, Workers};
use crate::kernels::{add_to, load, splat, store};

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
        let level = workers.level;
        workers.chunks([(y, self.output.size()), (winners, self.output.size())], |sample, [y, winners], _| {
            let x = &x[sample * self.input.size()..];
            dispatch!(level, simd => self.each_tap(simd, #[inline(always)] |from, to, pixel, is_first| {
                let (value, label) = (load(simd, x, from), splat(simd, f32::from_bits(pixel)));
                if is_first {
                    store(simd, y, to, value);
                    store(simd, winners, to, label);
                } else {
                    let best = load(simd, y, to);
                    let is_better = value.simd_gt(best);
                    store(simd, y, to, is_better.select(value, best));
                    store(simd, winners, to, is_better.select(label, load(simd, winners, to)));
                }
            }));
        });
    }

    /// `dx[winners[p]] += dy[p]`
    pub(super) fn max_gradient(self, workers: &mut Workers, [winners, dy]: [&[f32]; 2], dx: Gradient) {
        let depth = self.output.depth;
        let is_begun = dx.is_begun;
        workers.chunks([(dx.values, self.input.size())], |sample, [dx], _| {
            if !is_begun {
                dx.fill(0.0);
            }
            let [winners, dy] =
                [winners, dy].map(|all| all[sample * self.output.size()..][..self.output.size()].chunks_exact(depth));
            for (winners, dy) in winners.zip(dy) {
                for (channel, (winner, dy)) in winners.iter().zip(dy).enumerate() {
                    dx[winner.to_bits() as usize * depth + channel] += dy;
                }
            }
        });
    }

    /// `y[p] = Σ_tap x[p + tap] / taps`
    pub(super) fn average(self, workers: &mut Workers, x: &[f32], y: &mut [f32]) {
        let level = workers.level;
        workers.chunks([(y, self.output.size())], |sample, [y], _| {
            let x = &x[sample * self.input.size()..];
            y.fill(0.0);
            dispatch!(level, simd => self.each_tap(simd, #[inline(always)] |from, to, _, _| {
                add_to(simd, y, to, load(simd, x, from));
            }));
            y.iter_mut().for_each(|sum| *sum *= self.share());
        });
    }

    /// `dx[p + tap] += dy[p] / taps`
    pub(super) fn average_gradient(self, workers: &mut Workers, dy: &[f32], dx: Gradient) {
        let (level, share) = (workers.level, self.share());
        let is_begun = dx.is_begun;
        workers.chunks([(dx.values, self.input.size())], |sample, [dx], _| {
            let dy = &dy[sample * self.output.size()..];
            if !is_begun {
                dx.fill(0.0);
            }
            dispatch!(level, simd => self.each_tap(simd, #[inline(always)] |from, to, _, _| {
                add_to(simd, dx, from, load(simd, dy, to) * splat(simd, share));
            }));
        });
    }

    fn share(self) -> f32 {
        1.0 / (self.size[0] * self.size[1]) as f32
    }

    /// Goes through each vector of each window's taps that lie inside one sample's image. `work` gets its place in the
    /// input and in the output, the input's pixel, and whether the tap is its window's first.
    #[inline(always)]
    fn each_tap<S: Simd>(self, _: S, mut work: impl FnMut(usize, usize, u32, bool)) {
        let (input, output, depth) = (self.input.shape, self.output.shape, self.input.depth);
        let inside = |at: usize, size: usize, side: usize| {
            (at * self.stride).saturating_sub(self.padding)..(at * self.stride + size - self.padding).min(side)
        };
        for window in 0..output.area() {
            let columns = inside(window % output.columns, self.size[1], input.columns);
            let mut is_first = true;
            for row in inside(window / output.columns, self.size[0], input.rows) {
                for pixel in columns.clone().map(|column| row * input.columns + column) {
                    for channel in (0..depth / S::f32s::LEN).map(|vector| vector * S::f32s::LEN) {
                        work(pixel * depth + channel, window * depth + channel, pixel as u32, is_first);
                    }
                    is_first = false;
                }
            }
        }
    }
}
