//! Where each stage keeps its numbers in the device's buffers. Offsets and sizes count `vec4f`s.

use std::ops::Range;

use derby_graph::{Graph, Operator};
use derby_spec::Plan;

use crate::stage::{Kind, Stage, THREADS};

/// WebGPU's default limit on a binding.
pub(crate) const DEFAULT_BINDING_BYTES: usize = 128 << 20;

/// The most slices in one submission. The GPU starts on one while the host writes the next.
pub(crate) const SLOTS: usize = 64;

pub(crate) struct Layout {
    pub stages: Vec<Stage>,
    /// The most quads that go through the net at once. A larger batch goes in slices.
    pub quads: usize,
    /// The same in training, for which the tiles are shaped.
    pub training_quads: usize,
    /// In `values`: a loss for each slot.
    pub losses: usize,
    pub values: usize,
    pub value_gradients: usize,
    /// The start of `parameters`, which the optimizer moves.
    pub trained: usize,
    pub parameters: usize,
    pub gradients: usize,
}

impl Layout {
    /// Keeps the activations under `bytes`, unless one quad needs more, or batch norm the whole batch.
    pub(crate) fn new(plan: &Plan, graph: &Graph, bytes: usize) -> Self {
        let batch = plan.batch_size().div_ceil(4);
        let [one, two] = [1, 2].map(|quads| Self::of(graph, quads, 1).values);
        let norms = graph.operations().iter().filter(|operation| operation.operator == Operator::BatchNorm);
        let norm_sums = norms.count() * 2 * (1024 + THREADS);
        let fitting = ((bytes / 16).saturating_sub(one + norm_sums) / (two - one)).max(1);
        let training = if norm_sums > 0 { batch } else { batch.div_ceil(batch.div_ceil(fitting)) };
        Self::of(graph, training.max(plan.test_batch_size().div_ceil(4).min(fitting)), training)
    }

    fn of(graph: &Graph, quads: usize, training_quads: usize) -> Self {
        let mut stages = Stage::all(graph);
        let take = |end: &mut usize, size: usize| std::mem::replace(end, *end + size);
        let (mut values, mut parameters, mut gradients) = (0, 0, 0);
        for stage in &mut stages {
            stage.at = take(&mut values, stage.output.size() * quads);
            let size = stage.output.channels * stage.row_size();
            stage.rows = take(&mut parameters, size)..parameters;
            stage.parts = stage.choose_parts(training_quads);
            stage.gradients = take(&mut gradients, size * stage.gradient_copies());
        }
        let value_gradients = values;
        let trained = parameters;
        for stage in &mut stages {
            match stage.kind {
                Kind::Pool { is_max: true, .. } => stage.saved = take(&mut values, stage.output.size() * quads),
                Kind::Norm => {
                    stage.saved = take(&mut values, 2 * stage.output.channels * stage.parts);
                    stage.running = take(&mut parameters, stage.output.channels);
                }
                Kind::Fetch | Kind::Product { .. } | Kind::Pool { is_max: false, .. } => {}
            }
        }
        let losses = take(&mut values, SLOTS);
        Self { stages, quads, training_quads, losses, values, value_gradients, trained, parameters, gradients }
    }

    pub(crate) fn last(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    pub(crate) fn largest_bytes(&self) -> u64 {
        16 * self.values.max(self.parameters).max(self.gradients) as u64
    }

    /// Lays a list like a run's weights out for a buffer of `size` vectors: `parameters`, or one of the optimizer's
    /// slots, which ends before the running statistics.
    pub(crate) fn pack(&self, list: &[f32], size: usize) -> Vec<f32> {
        let mut packed = vec![0.0; 4 * size];
        for (run, at) in self.runs().filter(|&(_, at)| at < 4 * size) {
            packed[at..][..run.len()].copy_from_slice(&list[run]);
        }
        packed
    }

    /// Does the reverse of [`Self::pack`], for a list of this length.
    pub(crate) fn unpack(&self, packed: &[f32], length: usize) -> Vec<f32> {
        let mut list = vec![0.0; length];
        for (run, at) in self.runs().filter(|&(_, at)| at < packed.len()) {
            list[run.clone()].copy_from_slice(&packed[at..][..run.len()]);
        }
        list
    }

    /// Lists each stretch of the list of weights that is unbroken in `parameters`, with its first float there.
    fn runs(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let with_tensors = self.stages.iter().filter_map(|stage| Some((stage, stage.tensors.as_ref()?)));
        with_tensors.flat_map(|(stage, tensors)| {
            let rows = tensors.rows(4 * stage.row_size()).map(|(run, at)| (run, 4 * stage.rows.start + at));
            let running = tensors.running.iter().flatten().enumerate().flat_map(move |(lane, tensor)| {
                let places = tensor.place.clone().enumerate();
                places.map(move |(channel, place)| (place..place + 1, 4 * (stage.running + channel) + lane))
            });
            rows.chain(running)
        })
    }
}
