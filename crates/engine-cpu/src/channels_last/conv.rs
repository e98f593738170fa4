//! A convolution, or a linear layer as a convolution of one pixel.
//!
//! Its parameters are `[panel][row][column][input channel][output channel of the panel]`, and then any biases.

use super::patches::Patches;
use super::sweep::{Operands, Sweep};
use super::weight_gradient::WeightGradient;
use super::winograd;
use super::workers::{Gradient, STREAMED_FLOATS, ScratchSize, Workers};

pub(super) struct Conv {
    patches: Patches,
    panel: usize,
    needs_input_gradient: bool,
    algorithm: Algorithm,
}

enum Algorithm {
    Direct { forward: Sweep, backward: Vec<Sweep>, weight_gradient: WeightGradient },
    Winograd { forward: winograd::Pass, backward: winograd::Pass, weight_gradient: winograd::WeightGradient },
}

impl Conv {
    pub(super) fn new(patches: Patches, panel: usize, needs_input_gradient: bool) -> Self {
        let Patches { input, output, .. } = patches;
        let algorithm = if winograd::suits(patches) {
            Algorithm::Winograd {
                forward: winograd::Pass { source: input, target: output, panel, is_flipped: false },
                backward: winograd::Pass { source: output, target: input, panel, is_flipped: true },
                weight_gradient: winograd::WeightGradient { input, output, panel },
            }
        } else {
            Algorithm::Direct {
                forward: Sweep::forward(patches),
                backward: if needs_input_gradient { Sweep::backward(patches) } else { Vec::new() },
                weight_gradient: WeightGradient::new(patches, panel),
            }
        };
        Self { patches, panel, needs_input_gradient, algorithm }
    }

    /// Returns the floats of its weights, after which any biases lie.
    pub(super) fn weight_floats(&self) -> usize {
        self.patches.length() * self.patches.output.depth
    }

    /// Returns the floats that its passes need for transposed or transformed weights, and for partial sums.
    pub(super) fn spare_floats(&self) -> usize {
        match &self.algorithm {
            Algorithm::Direct { weight_gradient, .. } => self.transposed_floats().max(weight_gradient.part_floats()),
            Algorithm::Winograd { forward, backward, weight_gradient } => {
                let backward = self.transposed_floats() + backward.spare_floats();
                backward.max(forward.spare_floats()).max(weight_gradient.spare_floats())
            }
        }
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        match &self.algorithm {
            Algorithm::Direct { forward, backward, weight_gradient } => {
                let sweeps = backward.iter().chain([forward]).map(Sweep::scratch_size);
                sweeps.fold(weight_gradient.scratch_size(), ScratchSize::max)
            }
            Algorithm::Winograd { forward, backward, .. } => forward.scratch_size().max(backward.scratch_size()),
        }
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

    pub(super) fn forward(
        &self,
        workers: &mut Workers,
        [parameters, zeros, x]: [&[f32]; 3],
        spare: &mut [f32],
        y: &mut [f32],
    ) {
        let (weights, bias) = parameters.split_at(self.weight_floats());
        let operands = Operands { source: x, weights, bias, zeros };
        match &self.algorithm {
            Algorithm::Direct { forward, .. } => forward.run(workers, self.panel, operands, y, false),
            Algorithm::Winograd { forward, .. } => forward.run(workers, operands, spare, y, false),
        }
    }

    pub(super) fn weight_gradient(
        &self,
        workers: &mut Workers,
        [x, dy, zeros]: [&[f32]; 3],
        spare: &mut [f32],
        gradient: &mut [f32],
    ) {
        match &self.algorithm {
            Algorithm::Direct { weight_gradient, .. } => weight_gradient.run(workers, [x, dy], spare, gradient),
            Algorithm::Winograd { weight_gradient, .. } => {
                weight_gradient.run(workers, [x, dy, zeros], spare, gradient)
            }
        }
    }

    pub(super) fn input_gradient(
        &self,
        workers: &mut Workers,
        [parameters, zeros, dy]: [&[f32]; 3],
        spare: &mut [f32],
        dx: Gradient,
    ) {
        if !self.needs_input_gradient {
            return;
        }
        let (transposed, spare) = spare.split_at_mut(self.transposed_floats());
        workers.chunks([(&mut *transposed, self.transposed_panel())], |index, [to], _| {
            self.transpose(parameters, index, to)
        });
        let operands = Operands { source: dy, weights: transposed, bias: &[], zeros };
        match &self.algorithm {
            Algorithm::Direct { backward, .. } => {
                if !dx.is_begun && backward.iter().map(Sweep::area).sum::<usize>() < self.patches.input.shape.area() {
                    workers.chunks([(&mut *dx.values, STREAMED_FLOATS)], |_, [chunk], _| chunk.fill(0.0));
                }
                backward.iter().for_each(|sweep| sweep.run(workers, self.panel, operands, dx.values, dx.is_begun));
            }
            Algorithm::Winograd { backward, .. } => backward.run(workers, operands, spare, dx.values, dx.is_begun),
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

    fn transposed_floats(&self) -> usize {
        if self.needs_input_gradient { self.patches.input.depth / self.panel * self.transposed_panel() } else { 0 }
    }

    fn transposed_panel(&self) -> usize {
        self.patches.window.size.pow(2) * self.patches.output.shape.channels * self.panel
    }
}
