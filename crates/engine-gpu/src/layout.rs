//! A plan's stages, and where each keeps its figures. Offsets and sizes count `vec4f`s.

use std::ops::Range;

use derby_spec::{Layer, LayerKind, Plan, Shape, Weights};

use crate::tiling::{Style, Tiling};

/// WebGPU's default limit on a binding.
pub(crate) const DEFAULT_BINDING_BYTES: usize = 128 << 20;

/// The most slices in one submission. The GPU starts on one while the host writes the next.
pub(crate) const SLOTS: usize = 64;

/// Threads in a workgroup of every kernel but the products.
pub(crate) const THREADS: usize = 64;

pub(crate) struct Stage {
    /// With its index. `None` for the first stage, which fetches the images.
    pub layer: Option<(usize, Layer)>,
    /// The pointwise layers that follow, with their indices.
    pub chain: Vec<(usize, Layer)>,
    pub input: Shape,
    pub output: Shape,
    /// The output's place in `values`, and its gradient's in `slopes`.
    pub at: usize,
    /// In `values`: a pool's winners, or batch norm's sums.
    pub notes: usize,
    /// In `parameters`: one row for each output channel, of its weights and then its bias, padded with zeros.
    pub rows: Range<usize>,
    /// In `gradients`: `parts` copies of the rows' shape, which the update adds up.
    pub gradients: usize,
    pub parts: usize,
    /// In `parameters`: batch norm's running mean and variance for each channel.
    pub running: usize,
    /// Something at or before this stage has parameters.
    pub needs_gradient: bool,
}

impl Stage {
    pub(crate) fn kind(&self) -> Option<LayerKind> {
        self.layer.map(|(_, layer)| layer.kind)
    }

    pub(crate) fn fan_in(&self) -> Option<usize> {
        self.layer.and_then(|(_, layer)| layer.fan_in())
    }

    pub(crate) fn row_size(&self) -> usize {
        self.fan_in().map_or(0, |fan_in| (fan_in + 1).div_ceil(4))
    }

    /// Of the product that gives the weights' gradient.
    pub(crate) fn weights_tiling(&self, style: Style, quads: usize) -> Tiling {
        let depth = (self.output.area() * quads).div_ceil(self.parts);
        Tiling::new(style, self.output.channels().div_ceil(4), self.row_size(), depth, self.parts)
    }

    fn choose_parts(&self, quads: usize) -> usize {
        let values = self.output.area() * quads;
        match self.kind() {
            Some(LayerKind::BatchNorm) => {
                (values / (8 * THREADS)).min(1024usize.div_ceil(self.output.channels())).clamp(1, THREADS)
            }
            Some(LayerKind::Conv2d { .. } | LayerKind::Linear { .. }) => {
                Tiling::parts(self.output.channels().div_ceil(4), self.row_size(), values)
            }
            _ => 0,
        }
    }
}

pub(crate) struct Layout {
    pub stages: Vec<Stage>,
    /// The most quads that go through the net at once. A larger batch goes in slices.
    pub quads: usize,
    /// The same in training, for which the tiles are shaped.
    pub training_quads: usize,
    /// In `values`: a loss for each slot.
    pub losses: usize,
    pub values: usize,
    pub slopes: usize,
    /// The start of `parameters`, which the optimizer moves.
    pub trained: usize,
    pub parameters: usize,
    pub gradients: usize,
}

impl Layout {
    /// Keeps the activations under `bytes`, unless one quad needs more, or batch norm the whole batch.
    pub(crate) fn new(plan: &Plan, bytes: usize) -> Self {
        let layers = plan.spec().layers();
        let batch = plan.batch_size().div_ceil(4);
        let (one, two) = (Self::of(layers, 1, 1).values, Self::of(layers, 2, 1).values);
        let norm_sums = layers.iter().filter(|layer| layer.kind == LayerKind::BatchNorm).count() * 2 * (1024 + THREADS);
        let fitting = ((bytes / 16).saturating_sub(one + norm_sums) / (two - one)).max(1);
        let training = if norm_sums > 0 { batch } else { batch.div_ceil(batch.div_ceil(fitting)) };
        Self::of(layers, training.max(plan.test_batch_size().div_ceil(4).min(fitting)), training)
    }

    fn of(layers: &[Layer], quads: usize, training_quads: usize) -> Self {
        let stage = |layer: Option<(usize, Layer)>| {
            let (input, output) = layer.map_or((Shape::INPUT, Shape::INPUT), |(_, layer)| (layer.input, layer.output));
            let (at, notes, rows, gradients, parts, running, needs_gradient) = Default::default();
            Stage {
                layer,
                chain: Vec::new(),
                input,
                output,
                at,
                notes,
                rows,
                gradients,
                parts,
                running,
                needs_gradient,
            }
        };
        let mut stages = vec![stage(None)];
        for (index, &layer) in layers.iter().enumerate() {
            match (layer.kind, stages.last_mut()) {
                (LayerKind::Flatten, _) => {}
                (
                    LayerKind::Relu
                    | LayerKind::Tanh
                    | LayerKind::Sigmoid
                    | LayerKind::Dropout { .. }
                    | LayerKind::Dropout2d { .. },
                    Some(last),
                ) => {
                    last.chain.push((index, layer));
                }
                _ => stages.push(stage(Some((index, layer)))),
            }
        }
        let take = |end: &mut usize, size: usize| std::mem::replace(end, *end + size);
        let (mut values, mut parameters, mut gradients) = (0, 0, 0);
        for stage in &mut stages {
            stage.at = take(&mut values, stage.output.size() * quads);
            let size = stage.output.channels() * stage.row_size();
            stage.rows = take(&mut parameters, size)..parameters;
            stage.parts = stage.choose_parts(training_quads);
            stage.gradients =
                take(&mut gradients, size * if stage.kind() == Some(LayerKind::BatchNorm) { 1 } else { stage.parts });
            stage.needs_gradient = parameters > 0;
        }
        let (slopes, trained) = (values, parameters);
        for stage in &mut stages {
            match stage.kind() {
                Some(LayerKind::MaxPool { .. }) => stage.notes = take(&mut values, stage.output.size() * quads),
                Some(LayerKind::BatchNorm) => {
                    stage.notes = take(&mut values, 2 * stage.output.channels() * stage.parts);
                    stage.running = take(&mut parameters, stage.output.channels());
                }
                _ => {}
            }
        }
        let losses = take(&mut values, SLOTS);
        Self { stages, quads, training_quads, losses, values, slopes, trained, parameters, gradients }
    }

    pub(crate) fn last(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    pub(crate) fn largest_bytes(&self) -> u64 {
        16 * self.values.max(self.parameters).max(self.gradients) as u64
    }

    /// The contents of `parameters`.
    pub(crate) fn pack(&self, weights: &Weights) -> Vec<f32> {
        let mut packed = vec![0.0; 4 * self.parameters];
        self.each_run(|layer, slot, from, to| {
            packed[to..][..from.len()].copy_from_slice(&weights.layer(layer)[slot].values[from])
        });
        packed
    }

    pub(crate) fn unpack(&self, packed: &[f32], weights: &mut Weights) {
        self.each_run(|layer, slot, to, from| {
            weights.values_mut(layer, slot)[to.clone()].copy_from_slice(&packed[from..][..to.len()])
        });
    }

    /// Visits each stretch of a tensor that is unbroken in `parameters`: its layer, slot, range, and first float there.
    fn each_run(&self, mut visit: impl FnMut(usize, usize, Range<usize>, usize)) {
        for stage in &self.stages {
            let Some(((index, layer), fan_in)) = stage.layer.zip(stage.fan_in()) else { continue };
            for channel in 0..stage.output.channels() {
                let (row, own) = (4 * (stage.rows.start + channel * stage.row_size()), channel..channel + 1);
                visit(index, 0, channel * fan_in..(channel + 1) * fan_in, row);
                visit(index, 1, own.clone(), row + fan_in);
                if layer.kind == LayerKind::BatchNorm {
                    visit(index, 2, own.clone(), 4 * (stage.running + channel));
                    visit(index, 3, own, 4 * (stage.running + channel) + 1);
                }
            }
        }
    }
}
