//! A convolution and the max pool after it as one forward pass, so that the convolution's output never leaves the
//! first-level cache. Only for windows that do not overlap.

use derby_graph::{Shape, Window};
use fearless_simd::prelude::*;

use super::conv::{grid, taps};
use super::offsets::{Offsets, Strided, Table};
use super::pool::first_largest;
use super::product::{Product, Target};
use super::{apart, lanes};

/// Floats of the convolution's output that exist at once.
const FLOATS_AT_ONCE: usize = 2048;

pub(crate) struct ConvPool {
    taps: Table,
    /// The convolution's positions, window by window.
    positions: Table,
    input: Shape,
    pooled: Shape,
}

impl ConvPool {
    /// `input` is padded already.
    pub(crate) fn new(input: Shape, conv: Window, pool: Window, pooled: Shape, lanes: usize) -> Option<Self> {
        if pool.size > pool.stride {
            return None;
        }
        let corners = grid(pooled.rows, pooled.columns, input.columns).map(|corner| corner * pool.stride);
        let positions =
            corners.flat_map(|corner| grid(pool.size, pool.size, input.columns).map(move |shift| corner + shift));
        let positions = Table::new(positions.map(|at| at * conv.stride * lanes));
        Some(Self { taps: taps(input, conv.size, lanes), positions, input, pooled })
    }

    /// `room` could hold a tile of the convolution's output. `labels` are the pool's.
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(
        &self,
        simd: S,
        parameters: &[f32],
        labels: &[f32],
        x: &[f32],
        [room, y, winners]: [&mut [f32]; 3],
    ) {
        let (lanes, channels, area, taps) = (lanes(simd), self.pooled.channels, self.pooled.area(), self.taps.all());
        let at_once = (FLOATS_AT_ONCE / (channels * labels.len() * lanes)).max(2).min(area);
        let outputs =
            y.chunks_exact_mut(self.pooled.size() * lanes).zip(winners.chunks_exact_mut(self.pooled.size() * lanes));
        for (x, (y, winners)) in x.chunks_exact(self.input.size() * lanes).zip(outputs) {
            for first in (0..area).step_by(at_once) {
                let windows = first..area.min(first + at_once);
                let columns = self.positions.part(windows.start * labels.len()..windows.end * labels.len());
                let (rows, width) = (Strided { count: channels, stride: taps.count() + 1 }, columns.count() * lanes);
                let target = Target {
                    values: room,
                    rows: Strided { stride: width, ..rows },
                    columns: Strided { count: columns.count(), stride: lanes },
                };
                Product { left: parameters, rows, step_stride: 1, right: x, columns, steps: taps }
                    .store_biased(simd, target);
                let (room, y, winners) =
                    (&room[..channels * width], &mut y[first * lanes..], &mut winners[first * lanes..]);
                // Windows of 2×2 are by far the commonest, and gain much from a loop of known length.
                if let &[a, b, c, d] = labels {
                    apart!(simd, self.pool(simd, &[a, b, c, d], windows.len(), room, y, winners));
                } else {
                    apart!(simd, self.pool(simd, labels, windows.len(), room, y, winners));
                }
            }
        }
    }

    #[inline(always)]
    fn pool<S: Simd>(&self, simd: S, labels: &[f32], windows: usize, room: &[f32], y: &mut [f32], winners: &mut [f32]) {
        let (lanes, window) = (lanes(simd), labels.len() * lanes(simd));
        for channel in 0..self.pooled.channels {
            let own = channel * self.pooled.area() * lanes..(channel * self.pooled.area() + windows) * lanes;
            let outputs = y[own.clone()].chunks_exact_mut(lanes).zip(winners[own].chunks_exact_mut(lanes));
            for (values, (y, winners)) in room[channel * windows * window..].chunks_exact(window).zip(outputs) {
                let (best, winner) = first_largest(
                    simd,
                    labels,
                    #[inline(always)]
                    |tap| S::f32s::from_slice(simd, &values[tap * lanes..][..lanes]),
                );
                best.store_slice(y);
                winner.store_slice(winners);
            }
        }
    }
}
