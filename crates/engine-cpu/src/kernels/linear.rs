//! A linear layer. Parameters are `[output][input, then the bias]`.
//!
//! With samples in the lanes, each weight's gradient would cost a sum across lanes for every tile.
//! So the backward pass only writes each sample's input and output gradient into a row of a
//! *ledger*, and the update takes one product over the whole batch.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::product::{Offsets, Product, Strided};
use super::{add_to, lanes, splat, store};
use crate::buffer::LINE;

pub(crate) struct Linear {
    inputs: usize,
    outputs: usize,
    /// Where this layer's part of a ledger row starts: its inputs, a 1 for the bias, padding, then its output gradients.
    ledger_at: usize,
}

impl Linear {
    pub(crate) fn new(inputs: usize, outputs: usize, ledger_at: usize) -> Self {
        Self { inputs, outputs, ledger_at }
    }

    /// A row of parameters, padded to whole vectors.
    pub(crate) fn padded_row(&self) -> usize {
        (self.inputs + 1).next_multiple_of(LINE)
    }

    /// Where the next layer's part of a ledger row starts.
    pub(crate) fn ledger_end(&self) -> usize {
        self.ledger_at + self.padded_row() + self.outputs.next_multiple_of(LINE)
    }

    /// `y[o] = bias[o] + Σ_i w[o][i] · x[i]`
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(&self, simd: S, parameters: &[f32], x: &[f32], y: &mut [f32]) {
        let (lanes, inputs, outputs) = (lanes(simd), self.inputs, self.outputs);
        let rows = Strided { count: outputs, stride: inputs + 1 };
        let tiles = Strided { count: x.len() / (inputs * lanes), stride: inputs * lanes };
        let steps = Strided { count: inputs, stride: lanes };
        Product { left: parameters, rows, step_stride: 1, right: x, columns: tiles, steps }.of_scalars(
            simd,
            #[inline(always)]
            |o, tile, sum| {
                store(simd, y, (tile * outputs + o) * lanes, sum + splat(simd, parameters[rows.get(o) + inputs]))
            },
        );
    }

    /// `dx[i] = Σ_o w[o][i] · dy[o]`
    #[inline(always)]
    pub(crate) fn input_gradient<S: Simd>(&self, simd: S, parameters: &[f32], dy: &[f32], dx: &mut [f32]) {
        let (lanes, inputs, outputs) = (lanes(simd), self.inputs, self.outputs);
        let rows = Strided { count: inputs, stride: 1 };
        let tiles = Strided { count: dy.len() / (outputs * lanes), stride: outputs * lanes };
        let steps = Strided { count: outputs, stride: lanes };
        Product { left: parameters, rows, step_stride: inputs + 1, right: dy, columns: tiles, steps }.of_scalars(
            simd,
            #[inline(always)]
            |i, tile, sum| store(simd, dx, (tile * inputs + i) * lanes, sum),
        );
    }

    /// Writes one row of `ledger` for each of the first samples of the tiles.
    #[inline(always)]
    pub(crate) fn record<S: Simd>(&self, simd: S, x: &[f32], dy: &[f32], ledger: &mut [f32], row_length: usize) {
        let lanes = lanes(simd);
        for (sample, row) in ledger.chunks_exact_mut(row_length).enumerate() {
            let (tile, lane) = (sample / lanes, sample % lanes);
            let (row_x, row_dy) = row[self.ledger_at..].split_at_mut(self.padded_row());
            row_x[self.inputs] = 1.0;
            for (to, from, count) in [(row_x, x, self.inputs), (row_dy, dy, self.outputs)] {
                for (to, from) in to.iter_mut().zip(from[tile * count * lanes..][..count * lanes].chunks_exact(lanes)) {
                    *to = from[lane];
                }
            }
        }
    }

    /// `gradient[o][i] += Σ_sample dy[sample][o] · x[sample][i]` for some outputs, in padded rows.
    #[inline(always)]
    pub(crate) fn parameter_gradient<S: Simd>(
        &self,
        simd: S,
        outputs: Range<usize>,
        ledger: &[f32],
        row_length: usize,
        gradient: &mut [f32],
    ) {
        let (lanes, padded_row) = (lanes(simd), self.padded_row());
        let product = Product {
            left: &ledger[self.ledger_at + padded_row + outputs.start..],
            rows: Strided { count: outputs.len(), stride: 1 },
            step_stride: row_length,
            right: &ledger[self.ledger_at..],
            columns: Strided { count: (self.inputs + 1).div_ceil(lanes), stride: lanes },
            steps: Strided { count: ledger.len() / row_length, stride: row_length },
        };
        product.of_scalars(
            simd,
            #[inline(always)]
            |o, vector, sum| add_to(simd, gradient, o * padded_row + vector * lanes, sum),
        );
    }
}
