//! What the kernels are told about each slice of a batch: `Control` in `wgsl/bindings.wgsl`.

use std::ops::Range;

use derby_graph::Optimizer;
use derby_training::Step;

/// WebGPU's default alignment of a uniform's offset.
pub(crate) const STRIDE: usize = 256;

/// Where a record has `first_group`, in bytes.
pub(crate) const FIRST_GROUP: usize = 44;

/// Some of a batch, which goes through the net at once.
pub(crate) struct Slice<'a> {
    /// Its part of the batch, or in evaluation of the test set.
    pub part: Range<usize>,
    /// `None` in evaluation.
    pub step: Option<Step<'a>>,
}

impl Slice<'_> {
    pub(crate) fn quads(&self) -> usize {
        self.part.len().div_ceil(4)
    }

    pub(crate) fn ends_a_step(&self) -> bool {
        self.step.is_some_and(|step| self.part.end == step.samples.len())
    }

    /// `order` is where its samples are listed, and `slot` where its loss goes.
    pub(crate) fn record(&self, optimizer: Optimizer, order: usize, slot: usize) -> [u32; STRIDE / 4] {
        let (index, batch, rate) =
            self.step.map_or((0, 0, 0.0), |step| (step.index, step.samples.len(), step.learning_rate));
        let [first, second] = optimizer.bias_corrections(index).map(f64::recip);
        let shrink = optimizer.weight_factor(rate);
        let counts =
            [self.part.len(), self.quads(), self.part.start, batch, index, order, slot].map(|count| count as u32);
        let mut record = [0; STRIDE / 4];
        record[..7].copy_from_slice(&counts);
        record[7..11].copy_from_slice(&[rate, first, second, shrink].map(|number| (number as f32).to_bits()));
        record
    }
}
