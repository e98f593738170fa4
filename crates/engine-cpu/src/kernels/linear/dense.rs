//! The products of a linear layer, with every term.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::saved::Saved;
use crate::kernels::offsets::{Offsets, Strided, Table};
use crate::kernels::product::{Product, Target};
use crate::kernels::{apart, lanes, load, splat, store, transpose};

/// Steps in one pass of a product, which keep two columns of its right side in the first-level cache.
pub(super) const STEPS_AT_ONCE: usize = 256;

/// Weights that stay in the second-level cache while all of a group's tiles pass them.
const WEIGHTS_AT_ONCE: usize = 48 * 1024;

/// Rows of weights that the input gradient walks down at once. Each lies on a page of its own.
const ROWS_AT_ONCE: usize = 64;

/// Fills the product's blocks of 4, 6 and 8 rows.
pub(crate) const ROW_MULTIPLE: usize = 24;

pub(crate) struct Linear {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// Floats in a panel.
    pub(super) panel: usize,
    /// This layer's part of what a worker saves: its inputs with a 1 for the bias, then its output gradients.
    pub(super) saved: Range<usize>,
    /// Where each output's gradient for the first sample lies among the saved gradients.
    pub(super) gradients: Table,
}

impl Linear {
    /// `samples` is the most that a worker saves.
    pub(crate) fn new(inputs: usize, outputs: usize, lanes: usize, samples: usize, saved_at: usize) -> Self {
        // The odd vector keeps neighbouring panels out of each other's cache sets.
        let panel = (samples + 2) * lanes;
        let first = (inputs + 1).div_ceil(lanes).saturating_mul(panel);
        let end = saved_at.saturating_add(first).saturating_add(outputs.div_ceil(lanes).saturating_mul(panel));
        let gradients = Table::new((0..outputs).map(|output| (output / lanes).saturating_mul(panel) + output % lanes));
        Self { inputs, outputs, panel, saved: saved_at..end, gradients }
    }

    /// Returns where the next layer's saved values start.
    pub(crate) fn saved_end(&self) -> usize {
        self.saved.end
    }

    /// Returns how many outputs the forward pass computes for all tiles before it goes on to the next.
    pub(super) fn outputs_at_once(&self, tiles: usize) -> usize {
        if tiles > 2 { (WEIGHTS_AT_ONCE / self.inputs).max(1).next_multiple_of(ROW_MULTIPLE) } else { self.outputs }
    }

    /// `y[o] = bias[o] + Σ_i w[o][i] · x[i]`
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(&self, simd: S, parameters: &[f32], x: &[f32], y: &mut [f32]) {
        let (lanes, inputs, outputs) = (lanes(simd), self.inputs, self.outputs);
        let tiles = x.len() / (inputs * lanes);
        let at_once = self.outputs_at_once(tiles);
        for first in (0..outputs).step_by(at_once) {
            let count = at_once.min(outputs - first);
            let product = Product {
                left: &parameters[first * (inputs + 1)..],
                rows: Strided { count, stride: inputs + 1 },
                step_stride: 1,
                right: x,
                columns: Strided { count: tiles, stride: inputs * lanes },
                steps: Strided { count: inputs, stride: lanes },
            };
            let (rows, columns) = (Strided { count, stride: lanes }, Strided { count: tiles, stride: outputs * lanes });
            product.store_biased(simd, Target { values: &mut y[first * lanes..], rows, columns });
        }
    }

    /// `dx[i] = Σ_o w[o][i] · dy[o]`
    #[inline(always)]
    pub(crate) fn input_gradient<S: Simd>(&self, simd: S, parameters: &[f32], dy: &[f32], dx: &mut [f32]) {
        let (lanes, inputs, outputs) = (lanes(simd), self.inputs, self.outputs);
        let (tiles, depth) = (dy.len() / (outputs * lanes), outputs.div_ceil(outputs.div_ceil(ROWS_AT_ONCE)));
        let at_once = (WEIGHTS_AT_ONCE / 2 / ROWS_AT_ONCE).next_multiple_of(ROW_MULTIPLE);
        for first in (0..inputs).step_by(at_once) {
            for top in (0..outputs).step_by(depth) {
                let count = at_once.min(inputs - first);
                let product = Product {
                    left: &parameters[top * (inputs + 1) + first..],
                    rows: Strided { count, stride: 1 },
                    step_stride: inputs + 1,
                    right: &dy[top * lanes..],
                    columns: Strided { count: tiles, stride: outputs * lanes },
                    steps: Strided { count: depth.min(outputs - top), stride: lanes },
                };
                let (rows, columns) =
                    (Strided { count, stride: lanes }, Strided { count: tiles, stride: inputs * lanes });
                let target = Target { values: &mut dx[first * lanes..], rows, columns };
                if top == 0 { product.store(simd, target) } else { product.add(simd, target) }
            }
        }
    }

    /// Writes the tiles into `saved`, from its sample `first` on.
    #[inline(always)]
    pub(crate) fn save<S: Simd>(&self, simd: S, x: &[f32], dy: &[f32], saved: &mut [f32], first: usize) {
        let lanes = lanes(simd);
        let (inputs, gradients) =
            saved[self.saved.clone()].split_at_mut((self.inputs + 1).div_ceil(lanes) * self.panel);
        for (panels, tiles, features) in [(inputs, x, self.inputs), (gradients, dy, self.outputs)] {
            apart!(simd, {
                for (index, tile) in tiles.chunks_exact(features * lanes).enumerate() {
                    for (number, panel) in panels.chunks_exact_mut(self.panel).enumerate() {
                        let (from, to) = (
                            &tile[number * lanes * lanes..],
                            &mut panel[(first + index * lanes) * lanes..][..lanes * lanes],
                        );
                        transpose(
                            simd,
                            #[inline(always)]
                            |feature| {
                                if (feature + 1) * lanes <= from.len() {
                                    load(simd, from, feature * lanes)
                                } else {
                                    splat(simd, 1.0)
                                }
                            },
                            #[inline(always)]
                            |sample, vector| store(simd, to, sample * lanes, vector),
                        );
                    }
                }
            });
        }
    }

    /// `gradient[o][i] = Σ_sample dy[sample][o] · x[sample][i]` for a part of the parameters that starts on a whole
    /// vector. The rows of `gradient` are padded to whole vectors.
    #[inline(always)]
    pub(crate) fn parameter_gradient<'a, S: Simd>(
        &self,
        simd: S,
        [outputs, inputs]: [Range<usize>; 2],
        workers: impl Iterator<Item = Saved<'a>>,
        gradient: &mut [f32],
    ) {
        let (lanes, mut is_first) = (lanes(simd), true);
        let panels = inputs.len().div_ceil(lanes);
        for Saved { values, samples, .. } in workers {
            for first in (0..samples).step_by(STEPS_AT_ONCE) {
                let own = &values[self.saved.start + first * lanes..];
                let product = Product {
                    left: &own[(self.inputs + 1).div_ceil(lanes) * self.panel..],
                    rows: self.gradients.part(outputs.clone()),
                    step_stride: lanes,
                    right: &own[inputs.start / lanes * self.panel..],
                    columns: Strided { count: panels, stride: self.panel },
                    steps: Strided { count: STEPS_AT_ONCE.min(samples - first), stride: lanes },
                };
                let (rows, columns) = (
                    Strided { count: product.rows.count(), stride: panels * lanes },
                    Strided { count: panels, stride: lanes },
                );
                let target = Target { values: gradient, rows, columns };
                if std::mem::take(&mut is_first) { product.store(simd, target) } else { product.add(simd, target) }
            }
        }
    }
}
