//! A linear layer on images with a blank background: `y = W · (x − black) + black · Σ W + bias`.
//!
//! Its products leave out the terms in which both vectors of a block are zero, which are about half of them.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::dense::{Linear, ROW_MULTIPLE, STEPS_AT_ONCE};
use super::saved::{NonzeroSamples, Saved};
use crate::kernels::offsets::{Offsets, Picked, Strided};
use crate::kernels::product::{Product, Target};
use crate::kernels::{add_to, lanes, load, splat, sum};

/// Pairs of tiles whose non-zero pixels are listed at once.
const PAIRS_AT_ONCE: usize = 6;

/// The forward pass keeps its lists on the stack, and this is their length.
const MOST_INPUTS: usize = 28 * 28;

/// A linear layer whose input is the image.
pub(crate) struct SparseInput {
    pub linear: Linear,
    /// What the net sees for a blank pixel. The layer is given its input less this.
    pub black: f32,
}

/// Adds to `list`, after its first `count`, the `steps` at which either run of vectors is not zero, and returns the new count.
/// Step 0 is always listed, since a product needs one.
#[inline(always)]
fn list_nonzero<S: Simd>(simd: S, runs: [&[f32]; 2], steps: Range<usize>, list: &mut [u32], mut count: usize) -> usize {
    for step in steps {
        let [a, b] = [load(simd, runs[0], step * lanes(simd)), load(simd, runs[1], step * lanes(simd))];
        list[count] = step as u32;
        count += usize::from(step == 0) | usize::from(!(a.abs() + b.abs()).simd_eq(splat(simd, 0.0)).all_true());
    }
    count
}

impl SparseInput {
    /// With few outputs, finding the zeros costs more than it saves. With a `black` far from zero, its term would cancel digits.
    pub(crate) fn suits(linear: &Linear, black: f32) -> bool {
        linear.outputs >= ROW_MULTIPLE && linear.inputs <= MOST_INPUTS && black.abs() <= 1.0
    }

    /// Makes the lists that one worker needs.
    pub(crate) fn lists(&self, lanes: usize, most_samples: usize) -> NonzeroSamples {
        let pairs = (self.linear.inputs + 1).div_ceil(2 * lanes);
        NonzeroSamples { samples: vec![0; pairs * most_samples], counts: vec![0; pairs] }
    }

    #[inline(always)]
    pub(crate) fn forward<S: Simd>(&self, simd: S, parameters: &[f32], x: &[f32], y: &mut [f32]) {
        let Linear { inputs: pixels, outputs, .. } = self.linear;
        let lanes = lanes(simd);
        let tile = pixels * lanes;
        let at_once = self.linear.outputs_at_once(x.len() / tile);
        let mut lists = [[0; MOST_INPUTS]; PAIRS_AT_ONCE];
        let mut counts = [0; PAIRS_AT_ONCE];
        for (x, y) in x.chunks(2 * PAIRS_AT_ONCE * tile).zip(y.chunks_mut(2 * PAIRS_AT_ONCE * outputs * lanes)) {
            for ((pair, list), count) in x.chunks(2 * tile).zip(&mut lists).zip(&mut counts) {
                *count = list_nonzero(simd, [pair, &pair[pair.len() - tile..]], 0..pixels, list, 0);
            }
            for first in (0..outputs).step_by(at_once) {
                for (index, (pair, y)) in x.chunks(2 * tile).zip(y.chunks_mut(2 * outputs * lanes)).enumerate() {
                    let (count, tiles) = (at_once.min(outputs - first), pair.len() / tile);
                    let product = Product {
                        left: &parameters[first * (pixels + 1)..],
                        rows: Strided { count, stride: pixels + 1 },
                        step_stride: 1,
                        right: pair,
                        columns: Strided { count: tiles, stride: tile },
                        steps: Picked::new(&lists[index][..counts[index]], Strided { count: pixels, stride: lanes }),
                    };
                    let (rows, columns) =
                        (Strided { count, stride: lanes }, Strided { count: tiles, stride: outputs * lanes });
                    product.store_biased(simd, Target { values: &mut y[first * lanes..], rows, columns });
                }
                if self.black != 0.0 {
                    self.add_black(simd, parameters, first..outputs.min(first + at_once), y);
                }
            }
        }
    }

    /// `y[o] += black · Σ_i w[o][i]`
    #[inline(always)]
    fn add_black<S: Simd>(&self, simd: S, parameters: &[f32], rows: Range<usize>, y: &mut [f32]) {
        let Linear { inputs: pixels, outputs, .. } = self.linear;
        let lanes = lanes(simd);
        for row in rows {
            let (vectors, rest) = parameters[row * (pixels + 1)..][..pixels].split_at(pixels / lanes * lanes);
            let term = splat(simd, self.black * (sum(simd, vectors).reduce_sum() + rest.iter().sum::<f32>()));
            for tile in y.chunks_exact_mut(outputs * lanes) {
                add_to(simd, tile, row * lanes, term);
            }
        }
    }

    /// Lists these samples, once they have been saved.
    #[inline(always)]
    pub(crate) fn list_samples<S: Simd>(
        &self,
        simd: S,
        saved: &[f32],
        samples: Range<usize>,
        nonzero: &mut NonzeroSamples,
    ) {
        let panels =
            &saved[self.linear.saved.start..][..(self.linear.inputs + 1).div_ceil(lanes(simd)) * self.linear.panel];
        let room = nonzero.samples.len() / nonzero.counts.len();
        for ((pair, list), count) in
            panels.chunks(2 * self.linear.panel).zip(nonzero.samples.chunks_mut(room)).zip(&mut nonzero.counts)
        {
            let known = if samples.start == 0 { 0 } else { *count };
            *count = list_nonzero(simd, [pair, &pair[pair.len() - self.linear.panel..]], samples.clone(), list, known);
        }
    }

    /// `inputs` is all of them, with the bias.
    #[inline(always)]
    pub(crate) fn parameter_gradient<'a, S: Simd>(
        &self,
        simd: S,
        [outputs, inputs]: [Range<usize>; 2],
        workers: impl Iterator<Item = Saved<'a>>,
        gradient: &mut [f32],
    ) {
        let (lanes, panels) = (lanes(simd), inputs.len().div_ceil(lanes(simd)));
        for (number, Saved { values, samples, nonzero }) in workers.filter(|saved| saved.samples > 0).enumerate() {
            let own = &values[self.linear.saved.start..];
            for first in (0..panels).step_by(2) {
                let (panel, count) = (inputs.start / lanes + first, 2.min(panels - first));
                for (part, steps) in nonzero.of(panel / 2).chunks(STEPS_AT_ONCE).enumerate() {
                    let product = Product {
                        left: &own[(self.linear.inputs + 1).div_ceil(lanes) * self.linear.panel..],
                        rows: self.linear.gradients.part(outputs.clone()),
                        step_stride: lanes,
                        right: &own[panel * self.linear.panel..],
                        columns: Strided { count, stride: self.linear.panel },
                        steps: Picked::new(steps, Strided { count: samples, stride: lanes }),
                    };
                    let rows = Strided { count: product.rows.count(), stride: panels * lanes };
                    let target = Target {
                        values: &mut gradient[first * lanes..],
                        rows,
                        columns: Strided { count, stride: lanes },
                    };
                    if number + part == 0 { product.store(simd, target) } else { product.add(simd, target) }
                }
            }
        }
        assert!(inputs == (0..self.linear.inputs + 1));
        if self.black != 0.0 {
            for row in gradient.chunks_exact_mut(panels * lanes).take(outputs.len()) {
                let term = self.black * row[self.linear.inputs];
                row[..self.linear.inputs].iter_mut().for_each(|gradient| *gradient += term);
            }
        }
    }
}
