//! Convolution without padding. Parameters are `[output channel][tap, then the bias]`, where a tap is
//! one `(input channel, row, column)` of the kernel.

use derby_graph::{Shape, Window};
use fearless_simd::prelude::*;

use super::offsets::{Offsets, Strided, Table};
use super::product::{Product, Target};
use super::{lanes, sum};

/// Output positions in one pass of the weight gradient: few enough that their gradients stay in the first-level cache.
const POSITIONS_AT_ONCE: usize = 192;

/// Where a sliding window reads its input tile: at `positions[output position] + taps[tap]`.
pub(super) struct Windows {
    pub taps: Table,
    pub positions: Table,
}

impl Windows {
    pub(super) fn new(input: Shape, output: Shape, window: Window, lanes: usize) -> Self {
        let positions = grid(output.rows, output.columns, input.columns).map(|at| at * window.stride * lanes);
        Self { taps: taps(input, window.size, lanes), positions: Table::new(positions) }
    }
}

/// Lists where each tap of a window lies from its first, through all channels.
pub(super) fn taps(input: Shape, size: usize, lanes: usize) -> Table {
    let of_channel = |channel| grid(size, size, input.columns).map(move |at| (channel * input.area() + at) * lanes);
    Table::new((0..input.channels).flat_map(of_channel))
}

/// Lists the positions of a block of pixels row by row, in an image whose rows start `row_length` apart.
pub(super) fn grid(rows: usize, columns: usize, row_length: usize) -> impl Iterator<Item = usize> {
    (0..rows * columns).map(move |at| at / columns * row_length + at % columns)
}

pub(crate) struct Conv {
    windows: Windows,
    input: Shape,
    output: Shape,
}

impl Conv {
    pub(crate) fn new(input: Shape, output: Shape, window: Window, lanes: usize) -> Self {
        Self { windows: Windows::new(input, output, window, lanes), input, output }
    }

    /// `y[o][p] = bias[o] + Σ_tap w[o][tap] · x[p + tap]`
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(&self, simd: S, parameters: &[f32], x: &[f32], y: &mut [f32]) {
        let (lanes, area) = (lanes(simd), self.output.area());
        let (taps, positions) = (self.windows.taps.all(), self.windows.positions.all());
        let rows = Strided { count: self.output.channels, stride: taps.count() + 1 };
        for (x, y) in x.chunks_exact(self.input.size() * lanes).zip(y.chunks_exact_mut(self.output.size() * lanes)) {
            let target = Target {
                values: y,
                rows: Strided { stride: area * lanes, ..rows },
                columns: Strided { count: area, stride: lanes },
            };
            Product { left: parameters, rows, step_stride: 1, right: x, columns: positions, steps: taps }
                .store_biased(simd, target);
        }
    }

    /// `dx[p + tap] += Σ_o w[o][tap] · dy[o][p]`
    #[inline(always)]
    pub(crate) fn input_gradient<S: Simd>(&self, simd: S, parameters: &[f32], dy: &[f32], dx: &mut [f32]) {
        let (lanes, area) = (lanes(simd), self.output.area());
        let (taps, positions) = (self.windows.taps.all(), self.windows.positions.all());
        for (dy, dx) in dy.chunks_exact(self.output.size() * lanes).zip(dx.chunks_exact_mut(self.input.size() * lanes))
        {
            dx.fill(0.0);
            let product = Product {
                left: parameters,
                rows: Strided { count: taps.count(), stride: 1 },
                step_stride: taps.count() + 1,
                right: dy,
                columns: Strided { count: area, stride: lanes },
                steps: Strided { count: self.output.channels, stride: area * lanes },
            };
            product.add(simd, Target { values: dx, rows: taps, columns: positions });
        }
    }

    /// `gradient[o][tap] += Σ_p,lane dy[o][p] · x[p + tap]`, and `gradient[o][bias] += Σ_p,lane dy[o][p]`
    #[inline(always)]
    pub(crate) fn parameter_gradient<S: Simd>(&self, simd: S, x: &[f32], dy: &[f32], gradient: &mut [f32]) {
        let (lanes, area, taps) = (lanes(simd), self.output.area(), self.windows.taps.all());
        let (row_length, at_once) = (taps.count() + 1, area.div_ceil(area.div_ceil(POSITIONS_AT_ONCE)));
        for (x, dy) in x.chunks_exact(self.input.size() * lanes).zip(dy.chunks_exact(self.output.size() * lanes)) {
            for first in (0..area).step_by(at_once) {
                let product = Product {
                    left: &dy[first * lanes..],
                    rows: Strided { count: self.output.channels, stride: area * lanes },
                    step_stride: lanes,
                    right: x,
                    columns: taps,
                    steps: self.windows.positions.part(first..area.min(first + at_once)),
                };
                let (rows, columns) =
                    (Strided { stride: row_length, ..product.rows }, Strided { count: taps.count(), stride: 1 });
                product.add_lanes(simd, Target { values: gradient, rows, columns });
            }
            for (row, dy) in gradient.chunks_exact_mut(row_length).zip(dy.chunks_exact(area * lanes)) {
                row[taps.count()] += sum(simd, dy).reduce_sum();
            }
        }
    }
}
