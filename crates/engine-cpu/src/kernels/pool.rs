//! Max and average pooling, one channel of one tile at a time.

use derby_spec::Shape;
use fearless_simd::prelude::*;

use super::conv::Windows;
use super::product::Offsets;
use super::{add_to, load, splat, store};

pub(crate) struct Pool {
    windows: Windows,
    input_plane: usize,
    output_plane: usize,
    /// Every input lies in exactly one window.
    partitions: bool,
}

impl Pool {
    pub(crate) fn new(input: Shape, output: Shape, size: usize, stride: usize, lanes: usize) -> Self {
        Self {
            windows: Windows::new(Shape::Image { channels: 1, side: input.side() }, size, stride, output.side(), lanes),
            input_plane: input.area() * lanes,
            output_plane: output.area() * lanes,
            partitions: size == stride && size * output.side() == input.side(),
        }
    }

    /// `y[p] = max_tap x[p + tap]`. `winners` gets the first tap that has the maximum.
    #[inline(always)]
    pub(crate) fn max<S: Simd>(&self, simd: S, x: &[f32], y: &mut [f32], winners: &mut [f32]) {
        let (taps, positions) = (self.windows.taps.all(), self.windows.positions.all());
        let outputs = y.chunks_exact_mut(self.output_plane).zip(winners.chunks_exact_mut(self.output_plane));
        for (x, (y, winners)) in x.chunks_exact(self.input_plane).zip(outputs) {
            for p in 0..positions.count() {
                let window = &x[positions.get(p)..];
                let (mut best, mut winner, mut number) = (load(simd, window, 0), splat(simd, 0.0), splat(simd, 0.0));
                for tap in 1..taps.count() {
                    let value = load(simd, window, taps.get(tap));
                    let better = value.simd_gt(best);
                    number += splat(simd, 1.0);
                    (best, winner) = (better.select(value, best), better.select(number, winner));
                }
                store(simd, y, p * S::f32s::LEN, best);
                store(simd, winners, p * S::f32s::LEN, winner);
            }
        }
    }

    /// `dx[p + winners[p]] += dy[p]`
    #[inline(always)]
    pub(crate) fn max_gradient<S: Simd>(&self, simd: S, winners: &[f32], dy: &[f32], dx: &mut [f32]) {
        let (taps, positions, zero) = (self.windows.taps.all(), self.windows.positions.all(), splat(simd, 0.0));
        let outputs = dy.chunks_exact(self.output_plane).zip(winners.chunks_exact(self.output_plane));
        for (dx, (dy, winners)) in dx.chunks_exact_mut(self.input_plane).zip(outputs) {
            self.clear(dx);
            for p in 0..positions.count() {
                let (dy, winner) = (load(simd, dy, p * S::f32s::LEN), load(simd, winners, p * S::f32s::LEN));
                let (window, mut number) = (&mut dx[positions.get(p)..], zero);
                for tap in 0..taps.count() {
                    self.deposit(simd, window, taps.get(tap), winner.simd_eq(number).select(dy, zero));
                    number += splat(simd, 1.0);
                }
            }
        }
    }

    /// `y[p] = mean_tap x[p + tap]`
    #[inline(always)]
    pub(crate) fn average<S: Simd>(&self, simd: S, x: &[f32], y: &mut [f32]) {
        let (taps, positions) = (self.windows.taps.all(), self.windows.positions.all());
        let share = splat(simd, 1.0 / taps.count() as f32);
        for (x, y) in x.chunks_exact(self.input_plane).zip(y.chunks_exact_mut(self.output_plane)) {
            for p in 0..positions.count() {
                let mut total = splat(simd, 0.0);
                for tap in 0..taps.count() {
                    total += load(simd, x, positions.get(p) + taps.get(tap));
                }
                store(simd, y, p * S::f32s::LEN, total * share);
            }
        }
    }

    /// `dx[p + tap] += dy[p] / taps`
    #[inline(always)]
    pub(crate) fn average_gradient<S: Simd>(&self, simd: S, dy: &[f32], dx: &mut [f32]) {
        let (taps, positions) = (self.windows.taps.all(), self.windows.positions.all());
        let share = splat(simd, 1.0 / taps.count() as f32);
        for (dx, dy) in dx.chunks_exact_mut(self.input_plane).zip(dy.chunks_exact(self.output_plane)) {
            self.clear(dx);
            for p in 0..positions.count() {
                let part = load(simd, dy, p * S::f32s::LEN) * share;
                for tap in 0..taps.count() {
                    self.deposit(simd, dx, positions.get(p) + taps.get(tap), part);
                }
            }
        }
    }

    #[inline(always)]
    fn clear(&self, dx: &mut [f32]) {
        if !self.partitions {
            dx.fill(0.0);
        }
    }

    #[inline(always)]
    fn deposit<S: Simd>(&self, simd: S, dx: &mut [f32], at: usize, part: S::f32s) {
        if self.partitions { store(simd, dx, at, part) } else { add_to(simd, dx, at, part) }
    }
}
