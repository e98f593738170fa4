//! Max and average pooling, one channel of one tile at a time.

use derby_graph::{Shape, Window};
use fearless_simd::prelude::*;

use super::conv::Windows;
use super::offsets::Offsets;
use super::{add_to, load, load_unchecked, splat, store};

pub(crate) struct Pool {
    windows: Windows,
    input_plane: usize,
    output_plane: usize,
    /// Every input lies in exactly one window.
    partitions: bool,
    /// What a max pool notes about a winner, for each tap: its number, unless a `Sparse` takes over the way back.
    pub labels: Vec<f32>,
}

impl Pool {
    pub(crate) fn new(input: Shape, output: Shape, window: Window, lanes: usize) -> Self {
        let Window { size, stride, .. } = window;
        Self {
            windows: Windows::new(Shape { channels: 1, ..input }, output, window, lanes),
            input_plane: input.area() * lanes,
            output_plane: output.area() * lanes,
            partitions: size == stride && size * output.rows == input.rows && size * output.columns == input.columns,
            labels: (0..size * size).map(|tap| tap as f32).collect(),
        }
    }

    /// `y[p] = max_tap x[p + tap]`. `winners` gets the label of the first tap that has the maximum.
    #[inline(always)]
    pub(crate) fn max<S: Simd>(&self, simd: S, x: &[f32], y: &mut [f32], winners: &mut [f32]) {
        let (taps, labels) = (self.windows.taps.all(), &self.labels[..]);
        let (lanes, positions) = (S::f32s::LEN, self.windows.positions.all());
        assert!(positions.bound() + taps.bound() + lanes <= self.input_plane && labels.len() == taps.count());
        let outputs = y.chunks_exact_mut(self.output_plane).zip(winners.chunks_exact_mut(self.output_plane));
        for (x, (y, winners)) in x.chunks_exact(self.input_plane).zip(outputs) {
            for (p, (y, winners)) in
                (0..positions.count()).zip(y.chunks_exact_mut(lanes).zip(winners.chunks_exact_mut(lanes)))
            {
                let window = x.as_ptr().wrapping_add(positions.get(p));
                #[expect(unsafe_code, reason = "bounds checks would double the inner loop")]
                let (best, winner) = first_largest(
                    simd,
                    labels,
                    #[inline(always)]
                    // SAFETY: the assertion above covers every position and tap.
                    |tap| unsafe { load_unchecked(simd, window.add(taps.get(tap))) },
                );
                best.store_slice(y);
                winner.store_slice(winners);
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

/// The largest of a window's values, and the label of the first tap that has it.
#[inline(always)]
pub(super) fn first_largest<S: Simd>(simd: S, labels: &[f32], value: impl Fn(usize) -> S::f32s) -> (S::f32s, S::f32s) {
    let (mut best, mut winner) = (value(0), splat(simd, labels[0]));
    for (tap, &label) in labels.iter().enumerate().skip(1) {
        let (value, label) = (value(tap), splat(simd, label));
        let better = value.simd_gt(best);
        (best, winner) = (better.select(value, best), better.select(label, winner));
    }
    (best, winner)
}
