//! A linear layer on images whose background is exactly zero. Its products leave out the terms in which both
//! vectors of a block are zero, which are about half of them, and which change no sum.

use std::ops::Range;

use derby_dataset::PIXELS;
use fearless_simd::prelude::*;

use super::{Ledger, Linear, STEPS_AT_ONCE};
use crate::kernels::offsets::{Offsets, Picked, Strided};
use crate::kernels::product::{Product, Target};
use crate::kernels::{lanes, load, splat};

/// Pairs of tiles whose inked pixels are listed at once.
const PAIRS_AT_ONCE: usize = 6;

/// For each pair of a ledger's input panels, the samples that have ink there, in order.
#[derive(Default)]
pub(crate) struct Ink {
    samples: Vec<u32>,
    counts: Vec<usize>,
}

impl Ink {
    pub(crate) fn new(lanes: usize, most_samples: usize) -> Self {
        let pairs = (PIXELS + 1).div_ceil(2 * lanes);
        Self { samples: vec![0; pairs * most_samples], counts: vec![0; pairs] }
    }

    fn of(&self, pair: usize) -> &[u32] {
        &self.samples[pair * (self.samples.len() / self.counts.len())..][..self.counts[pair]]
    }
}

/// Adds to `list`, after its first `count`, the `steps` at which either run of vectors is not zero, and returns the new count.
/// Step 0 is always listed, since a product needs one.
#[inline(always)]
fn list_inked<S: Simd>(simd: S, runs: [&[f32]; 2], steps: Range<usize>, list: &mut [u32], mut count: usize) -> usize {
    for step in steps {
        let [a, b] = [load(simd, runs[0], step * lanes(simd)), load(simd, runs[1], step * lanes(simd))];
        list[count] = step as u32;
        count += usize::from(step == 0) | usize::from(!(a.abs() + b.abs()).simd_eq(splat(simd, 0.0)).all_true());
    }
    count
}

impl Linear {
    #[inline(always)]
    pub(super) fn forward_on_ink<S: Simd>(
        &self,
        simd: S,
        parameters: &[f32],
        x: &[f32],
        y: &mut [f32],
        at_once: usize,
    ) {
        let (lanes, outputs) = (lanes(simd), self.outputs);
        let (tile, mut lists, mut counts) = (PIXELS * lanes, [[0; PIXELS]; PAIRS_AT_ONCE], [0; PAIRS_AT_ONCE]);
        for (x, y) in x.chunks(2 * PAIRS_AT_ONCE * tile).zip(y.chunks_mut(2 * PAIRS_AT_ONCE * outputs * lanes)) {
            for ((pair, list), count) in x.chunks(2 * tile).zip(&mut lists).zip(&mut counts) {
                *count = list_inked(simd, [pair, &pair[pair.len() - tile..]], 0..PIXELS, list, 0);
            }
            for first in (0..outputs).step_by(at_once) {
                for (index, (pair, y)) in x.chunks(2 * tile).zip(y.chunks_mut(2 * outputs * lanes)).enumerate() {
                    let (count, tiles) = (at_once.min(outputs - first), pair.len() / tile);
                    let product = Product {
                        left: &parameters[first * (PIXELS + 1)..],
                        rows: Strided { count, stride: PIXELS + 1 },
                        step_stride: 1,
                        right: pair,
                        columns: Strided { count: tiles, stride: tile },
                        steps: Picked::new(&lists[index][..counts[index]], Strided { count: PIXELS, stride: lanes }),
                    };
                    let (rows, columns) =
                        (Strided { count, stride: lanes }, Strided { count: tiles, stride: outputs * lanes });
                    product.store_biased(simd, Target { values: &mut y[first * lanes..], rows, columns });
                }
            }
        }
    }

    /// After `record` has written these samples.
    #[inline(always)]
    pub(crate) fn record_ink<S: Simd>(&self, simd: S, ledger: &[f32], samples: Range<usize>, ink: &mut Ink) {
        if !self.is_on_ink {
            return;
        }
        let panels = &ledger[self.ledger.start..][..(PIXELS + 1).div_ceil(lanes(simd)) * self.panel];
        let room = ink.samples.len() / ink.counts.len();
        for ((pair, list), count) in
            panels.chunks(2 * self.panel).zip(ink.samples.chunks_mut(room)).zip(&mut ink.counts)
        {
            let known = if samples.start == 0 { 0 } else { *count };
            *count = list_inked(simd, [pair, &pair[pair.len() - self.panel..]], samples.clone(), list, known);
        }
    }

    /// `inputs` starts on a pair of panels.
    #[inline(always)]
    pub(super) fn parameter_gradient_on_ink<'a, S: Simd>(
        &self,
        simd: S,
        [outputs, inputs]: [Range<usize>; 2],
        ledgers: impl Iterator<Item = Ledger<'a>>,
        gradient: &mut [f32],
    ) {
        let (lanes, panels) = (lanes(simd), inputs.len().div_ceil(lanes(simd)));
        for (number, Ledger { values, samples, ink }) in ledgers.filter(|ledger| ledger.samples > 0).enumerate() {
            let own = &values[self.ledger.start..];
            for first in (0..panels).step_by(2) {
                let (panel, count) = (inputs.start / lanes + first, 2.min(panels - first));
                for (part, steps) in ink.of(panel / 2).chunks(STEPS_AT_ONCE).enumerate() {
                    let product = Product {
                        left: &own[(PIXELS + 1).div_ceil(lanes) * self.panel..],
                        rows: self.gradients.part(outputs.clone()),
                        step_stride: lanes,
                        right: &own[panel * self.panel..],
                        columns: Strided { count, stride: self.panel },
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
    }
}
