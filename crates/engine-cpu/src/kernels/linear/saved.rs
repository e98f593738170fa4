//! What a worker keeps of its backward pass, for the update of the linear layers.

/// All that one worker has saved in this step.
#[derive(Clone, Copy)]
pub(crate) struct Saved<'a> {
    pub values: &'a [f32],
    pub samples: usize,
    pub nonzero: &'a NonzeroSamples,
}

/// For each pair of a sparse input's panels, the samples that are not all zero there, in order.
#[derive(Default)]
pub(crate) struct NonzeroSamples {
    pub(super) samples: Vec<u32>,
    pub(super) counts: Vec<usize>,
}

impl NonzeroSamples {
    pub(super) fn of(&self, pair: usize) -> &[u32] {
        &self.samples[pair * (self.samples.len() / self.counts.len())..][..self.counts[pair]]
    }
}
