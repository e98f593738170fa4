//! A list of the gradients that are not zero, each with the offset of what it multiplies.

use fearless_simd::prelude::*;

use super::{MOST_LANES, splat};

pub(crate) struct Entries {
    offsets: Vec<u32>,
    gradients: Vec<f32>,
}

impl Entries {
    pub(crate) fn new(most: usize) -> Self {
        Self { offsets: vec![0; most + MOST_LANES], gradients: vec![0.0; most + MOST_LANES] }
    }

    /// Lists those of some whole vectors that are not zero, and counts them. Half are, so a branch would keep missing.
    #[inline(always)]
    pub(super) fn list<S: Simd>(
        &mut self,
        simd: S,
        gradients: &[f32],
        offsets: impl Iterator<Item = S::u32s>,
    ) -> usize {
        let (lanes, mut count) = (S::f32s::LEN, 0);
        let (all_offsets, all_gradients) = (&mut self.offsets[..], &mut self.gradients[..]);
        for (gradients, offsets) in gradients.chunks_exact(lanes).zip(offsets) {
            let gradients = S::f32s::from_slice(simd, gradients);
            let is_kept = !gradients.simd_eq(splat(simd, 0.0));
            gradients.compress(is_kept).store_slice(&mut all_gradients[count..count + lanes]);
            offsets.compress(is_kept).store_slice(&mut all_offsets[count..count + lanes]);
            count += is_kept.to_bitmask().count_ones() as usize;
        }
        count
    }

    #[inline(always)]
    pub(super) fn first(&self, count: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
        self.offsets[..count]
            .iter()
            .zip(&self.gradients[..count])
            .map(|(&offset, &gradient)| (offset as usize, gradient))
    }
}
