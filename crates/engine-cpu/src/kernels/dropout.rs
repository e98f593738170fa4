//! Dropout in place. The backward pass is the same multiplication, so the mask is drawn again, not kept.

use derby_graph::Shape;
use fearless_simd::prelude::*;

use super::lanes;

pub(crate) struct Dropout {
    operator: derby_graph::Dropout,
    /// Draws for one sample.
    draws: usize,
    /// Neighbouring values that share a draw: 1, or a whole channel.
    span: usize,
}

impl Dropout {
    pub(crate) fn new(operator: derby_graph::Dropout, shape: Shape) -> Self {
        let span = operator.span(shape);
        Self { operator, draws: shape.size() / span, span }
    }

    /// `first_sample` is the place of the first tile's first sample in the batch.
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(&self, simd: S, step: usize, first_sample: usize, values: &mut [f32]) {
        let lanes = lanes(simd);
        let mask = self.operator.mask(step);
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
