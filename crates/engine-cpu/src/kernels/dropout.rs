//! Dropout in place. The backward pass is the same multiplication, so the mask is drawn again, not kept.

use derby_spec::random::DropoutMask;
use fearless_simd::prelude::*;

use super::lanes;

pub(crate) struct Dropout {
    pub layer: usize,
    pub p: f64,
    /// Draws for one sample.
    pub draws: usize,
    /// Neighbouring values that share a draw: 1, or a whole channel.
    pub span: usize,
}

impl Dropout {
    /// `first_sample` is the place of the first tile's first sample in the batch.
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(&self, simd: S, seed: u32, step: usize, first_sample: usize, values: &mut [f32]) {
        let (lanes, mask) = (lanes(simd), DropoutMask::new(seed, self.layer, step, self.p));
        for (tile, values) in values.chunks_exact_mut(self.draws * self.span * lanes).enumerate() {
            let first = (first_sample + tile * lanes) * self.draws;
            for (draw, span) in values.chunks_exact_mut(self.span * lanes).enumerate() {
                let factors = S::f32s::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| mask.factor((first + draw + lane * self.draws) as u32),
                );
                for place in span.chunks_exact_mut(lanes) {
                    (S::f32s::from_slice(simd, place) * factors).store_slice(place);
                }
            }
        }
    }
}
