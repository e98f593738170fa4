//! A convolution, or a linear layer as a convolution of one pixel.
//!
//! Its parameters are `[panel][row][column][input channel][output channel of the panel]`, and then any biases.

use super::patches::Patches;
use super::sweep::{Operands, Sweep};
use super::weight_gradient::WeightGradient;
use super::workers::{Gradient, STREAMED_FLOATS, ScratchSize, Workers};

pub(super) struct Conv {
    pub patches: Patches,
    panel: usize,
    forward: Sweep,
    /// Empty if the input needs no gradient.
    backward: Vec<Sweep>,
    pub weight_gradient: WeightGradient,
}

impl Conv {
    pub(super) fn new(patches: Patches, panel: usize, needs_input_gradient: bool) -> Self {
        Self {
            patches,
            panel,
            forward: Sweep::forward(patches),
            backward: if needs_input_gradient { Sweep::backward(patches) } else { Vec::new() },
            weight_gradient: WeightGradient::new(patches, panel),
        }
    }

    /// Returns the floats of its weights, after which any biases lie.
    pub(super) fn weight_floats(&self) -> usize {
        self.patches.length() * self.patches.output.depth
    }

    /// Returns the floats that the backward pass needs, first for the parts' sums and then for the transposed weights.
    pub(super) fn spare_floats(&self) -> usize {
        let transposed = if self.backward.is_empty() { 0 } else { self.transposed_panel() * self.input_panels() };
        transposed.max(self.weight_gradient.part_floats())
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        let sweeps = self.backward.iter().chain([&self.forward]).map(Sweep::scratch_size);
        sweeps.fold(self.weight_gradient.scratch_size(), ScratchSize::max)
    }

    /// Lists where its weights lie, in PyTorch's order of `[output channel, input channel, row, column]`.
    pub(super) fn weight_places(&self) -> impl Iterator<Item = usize> + use<> {
        let (panel, length) = (self.panel, self.patches.length());
        let channels = self.patches.input.shape.channels;
        (0..self.patches.output.shape.channels).flat_map(move |output| {
            let first = output / panel * length * panel + output % panel;
            let steps = (0..channels).flat_map(move |input| (input..length).step_by(channels));
            steps.map(move |step| first + step * panel)
        })
    }

    pub(super) fn forward(&self, workers: &mut Workers, parameters: &[f32], zeros: &[f32], x: &[f32], y: &mut [f32]) {
        let (weights, bias) = parameters.split_at(self.weight_floats());
        self.forward.run(workers, self.panel, Operands { source: x, weights, bias, zeros }, y, false);
    }

    pub(super) fn input_gradient(
        &self,
        workers: &mut Workers,
        [parameters, zeros, dy]: [&[f32]; 3],
        spare: &mut [f32],
        dx: Gradient,
    ) {
        let reached: usize = self.backward.iter().map(Sweep::area).sum();
        if !dx.is_begun && reached < self.patches.input.shape.area() {
            workers.chunks([(&mut *dx.values, STREAMED_FLOATS)], |_, [chunk], _| chunk.fill(0.0));
        }
        if !self.backward.is_empty() {
            let transposed = &mut spare[..self.transposed_panel() * self.input_panels()];
            workers.chunks([(&mut *transposed, self.transposed_panel())], |index, [to], _| {
                self.transpose(parameters, index, to)
            });
            for sweep in &self.backward {
                let operands = Operands { source: dy, weights: transposed, bias: &[], zeros };
                sweep.run(workers, self.panel, operands, dx.values, dx.is_begun);
            }
        }
    }

    /// Writes one panel of input channels as `[tap][output channel][input channel of the panel]`.
    fn transpose(&self, weights: &[f32], index: usize, to: &mut [f32]) {
        let panel = self.panel;
        let [inputs, outputs] = [self.patches.input, self.patches.output].map(|layout| layout.shape.channels);
        let count = panel.min(inputs - index * panel);
        if count < panel {
            to.fill(0.0);
        }
        for (tap, to) in to.chunks_exact_mut(outputs * panel).enumerate() {
            for (block, to) in to.chunks_mut(panel * panel).enumerate() {
                let from =
                    &weights[(block * self.patches.length() + tap * inputs + index * panel) * panel..][..count * panel];
                for (output, to) in to.chunks_exact_mut(panel).enumerate() {
                    to.iter_mut().zip(from.chunks_exact(panel)).for_each(|(to, from)| *to = from[output]);
                }
            }
        }
    }

    fn input_panels(&self) -> usize {
        self.patches.input.depth / self.panel
    }

    fn transposed_panel(&self) -> usize {
        self.patches.window.size.pow(2) * self.patches.output.shape.channels * self.panel
    }
}
