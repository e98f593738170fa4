//! A graph compiled for one vector width: a kernel for each operation, and the buffers between them.
//!
//! The program is a chain: each kernel reads the buffer that the one before it wrote.

use derby_graph::{Graph, Operation, Operator, Parameters, Pointwise, Shape};

use super::instruction::{Fused, Instruction, Kernel, Storage};
use super::schedule::{self, Task};
use crate::kernels::activation::Activation;
use crate::kernels::conv::Conv;
use crate::kernels::conv_pool::ConvPool;
use crate::kernels::conv5_pool::Conv5Pool;
use crate::kernels::dropout::Dropout;
use crate::kernels::linear::{Linear, SparseInput};
use crate::kernels::norm::Norm;
use crate::kernels::pad::Pad;
use crate::kernels::pool::Pool;
use crate::kernels::sparse::Sparse;

/// More tiles than this in a group no longer speed up a linear layer.
const MOST_GROUPED_TILES: usize = 12;

/// Whether operations may be reordered and fused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fusion {
    On,
    /// For looking at each layer's own output.
    Off,
}

pub(crate) struct Program {
    pub lanes: usize,
    pub classes: usize,
    /// The factor and the offset that take a pixel's byte to the net's input.
    /// It is `None` where channels differ in that, or the image is smaller than the kernel's block.
    pub pixel_line: Option<[f32; 2]>,
    pub pixel_values: Vec<[f32; 256]>,
    pub label_smoothing: f32,
    pub instructions: Vec<Instruction>,
    /// Values for each sample in each buffer. The input is the first.
    pub buffers: Vec<usize>,
    /// The most that one worker takes of a batch.
    pub worker_tiles: usize,
    /// Floats that each worker saves for the linear layers' gradients.
    pub saved: usize,
    pub norm_channels: usize,
    /// The workers meet after each stage.
    pub training: Vec<Vec<Task>>,
    pub prediction: Vec<Task>,
}

/// Says whether there are kernels for all of a graph's operations. Without additions, it is a chain.
pub(crate) fn can_compile(graph: &Graph) -> bool {
    graph.operations().iter().all(|operation| match operation.operator {
        Operator::Conv2d { bias, .. } | Operator::Linear { bias } => bias,
        Operator::MaxPool(window) | Operator::AvgPool(window) => window.padding == 0,
        Operator::BatchNorm | Operator::Pointwise(_) => true,
        Operator::GlobalAvgPool | Operator::Add => false,
    })
}

impl Program {
    pub(crate) fn new(graph: &Graph, lanes: usize, worker_tiles: usize, fusion: Fusion) -> Self {
        let [black, .., white] = graph.pixel_values()[0];
        let has_one_line = graph.pixel_values().iter().all(|values| *values == graph.pixel_values()[0]);
        let mut program = Self {
            lanes,
            classes: graph.output().shape.size(),
            pixel_line: (has_one_line && graph.input().shape.size() >= 4 * lanes)
                .then_some([((f64::from(white) - f64::from(black)) / 255.0) as f32, black]),
            pixel_values: graph.pixel_values().into(),
            label_smoothing: graph.label_smoothing() as f32,
            instructions: Vec::new(),
            buffers: vec![graph.input().shape.size()],
            worker_tiles,
            saved: 0,
            norm_channels: 0,
            training: Vec::new(),
            prediction: Vec::new(),
        };
        let graph = if fusion == Fusion::On { graph.clone().with_pools_first() } else { graph.clone() };
        let needs_gradient = graph.needs_gradient();
        let can_fuse = |first, next| {
            fusion == Fusion::On && matches!((first, next), (Operator::Conv2d { .. }, Operator::MaxPool(_)))
        };
        for group in graph.fusion_groups(can_fuse) {
            group.iter().for_each(|operation| program.compile(operation, fusion));
            if let [conv, pool] = group {
                program.fuse(conv, pool, needs_gradient[conv.input().number]);
            }
        }
        program.training = schedule::training(&program.instructions);
        program.prediction = schedule::prediction(&program.instructions);
        program
    }

    /// Returns the buffer with the latest instruction's output: in the end, the logits.
    pub(crate) fn last_buffer(&self) -> usize {
        self.instructions.last().map_or(0, |last| last.output)
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.instructions.last().map_or(0, |last| last.parameters.end)
    }

    pub(crate) fn sum_count(&self) -> usize {
        self.instructions.last().map_or(0, |last| last.sums.end)
    }

    /// Returns how many of a worker's tiles go through the net together. Activations want few, to stay in
    /// cache. Linear layers want many, to use each weight more than once. Batch norm needs all.
    pub(crate) fn group_tiles(&self) -> usize {
        let even = self.worker_tiles.div_ceil(self.worker_tiles.div_ceil(self.most_group_tiles()));
        // A product takes its tiles in pairs.
        if even > 2 { even.next_multiple_of(2).min(self.worker_tiles) } else { even }
    }

    pub(crate) fn most_group_tiles(&self) -> usize {
        if self.training.len() > 1 {
            return usize::MAX;
        }
        let linear_parameters = self.parameter_count() - self.sum_count();
        let tile_values = self.buffers.iter().sum::<usize>() * self.lanes;
        linear_parameters.div_ceil(tile_values).clamp(1, MOST_GROUPED_TILES)
    }

    /// Copies the parameters of a list that is laid out like a run's weights into `rows`, in the program's layout.
    pub(crate) fn pack(&self, list: &[f32], rows: &mut [f32]) {
        for (run, at) in self.parameter_runs() {
            rows[at..][..run.len()].copy_from_slice(&list[run]);
        }
    }

    /// Does the reverse of [`Self::pack`].
    pub(crate) fn unpack(&self, rows: &[f32], list: &mut [f32]) {
        for (run, at) in self.parameter_runs() {
            list[run.clone()].copy_from_slice(&rows[at..][..run.len()]);
        }
    }

    fn parameter_runs(&self) -> impl Iterator<Item = (std::ops::Range<usize>, usize)> {
        self.instructions.iter().flat_map(|instruction| {
            let rows = instruction.tensors.iter().flat_map(|tensors| tensors.rows(instruction.row_length));
            rows.map(|(run, at)| (run, instruction.parameters.start + at))
        })
    }

    /// Chooses the kernel of one operation.
    fn compile(&mut self, operation: &Operation, fusion: Fusion) {
        let lanes = self.lanes;
        let input = operation.input().shape;
        let output = operation.output.shape;
        let kernel = match operation.operator {
            Operator::Conv2d { window, bias: _ } => {
                let padding = window.padding;
                if padding > 0 {
                    self.push(
                        Kernel::Pad(Pad::new(input, padding, lanes)),
                        operation.layer,
                        input.padded(padding),
                        None,
                    );
                }
                Kernel::Conv(Conv::new(input.padded(padding), output, window, lanes))
            }
            Operator::MaxPool(window) => {
                Kernel::MaxPool(Pool::new(input, output, window, lanes), self.add_buffer(output))
            }
            Operator::AvgPool(window) => Kernel::AveragePool(Pool::new(input, output, window, lanes)),
            Operator::GlobalAvgPool | Operator::Add => unreachable!("`can_compile` refuses it"),
            Operator::Linear { bias: _ } => {
                let linear = Linear::new(input.size(), output.size(), lanes, self.worker_tiles * lanes, self.saved);
                self.saved = linear.saved_end();
                let black = self.pixel_values[0][0];
                let has_one_black = self.pixel_values.iter().all(|values| values[0] == black);
                if fusion == Fusion::On
                    && self.instructions.is_empty()
                    && has_one_black
                    && SparseInput::suits(&linear, black)
                {
                    self.pixel_values.iter_mut().flatten().for_each(|value| *value -= black);
                    self.pixel_line.iter_mut().for_each(|[_, offset]| *offset = 0.0);
                    Kernel::SparseInput(SparseInput { linear, black })
                } else {
                    Kernel::Linear(linear)
                }
            }
            Operator::BatchNorm => {
                let first = self.norm_channels;
                self.norm_channels += output.channels;
                Kernel::Norm(Norm { shape: output }, first..self.norm_channels)
            }
            Operator::Pointwise(pointwise) => match pointwise {
                Pointwise::Flatten => return,
                Pointwise::Relu => Kernel::Activation(Activation::Relu),
                Pointwise::Tanh => Kernel::Activation(Activation::Tanh),
                Pointwise::Sigmoid => Kernel::Activation(Activation::Sigmoid),
                Pointwise::Gelu => Kernel::Gelu,
                Pointwise::Dropout(dropout) => Kernel::Dropout(Dropout::new(dropout, output)),
            },
        };
        self.push(kernel, operation.layer, output, operation.parameters.clone());
    }

    /// Gives the convolution and the max pool that were compiled last their joint kernels, where those apply.
    fn fuse(&mut self, conv: &Operation, pool: &Operation, needs_input_gradient: bool) {
        let (Operator::Conv2d { window, .. }, Operator::MaxPool(pool_window)) = (conv.operator, pool.operator) else {
            return;
        };
        let [.., first, Instruction { kernel: Kernel::MaxPool(pool_kernel, _), .. }] = &mut self.instructions[..]
        else {
            return;
        };
        let input = conv.input().shape.padded(window.padding);
        first.fused = Conv5Pool::new(input, window, pool_window, pool.output.shape, self.lanes)
            .map(Fused::Winograd)
            .or_else(|| ConvPool::new(input, window, pool_window, pool.output.shape, self.lanes).map(Fused::Direct));
        first.sparse = Sparse::new(input, window, pool_window, pool.output.shape, self.lanes, needs_input_gradient);
        if let Some(sparse) = &first.sparse {
            pool_kernel.labels = sparse.shifts.iter().map(|&shift| f32::from_bits(shift)).collect();
        }
    }

    fn push(&mut self, kernel: Kernel, layer: usize, shape: Shape, tensors: Option<Parameters>) {
        let in_place = kernel.storage() != Storage::OwnOutput;
        if in_place && self.instructions.last().is_some_and(|last| last.kernel.storage() == Storage::InPlaceAndKept) {
            self.push(Kernel::Copy, layer, shape, None);
        }
        let input = self.last_buffer();
        let output = if in_place { input } else { self.add_buffer(shape) };
        let row_length = tensors.as_ref().map_or(0, |tensors| tensors.fan_in() + 1);
        let count = row_length * shape.channels;
        let summed = if matches!(kernel, Kernel::Linear(_) | Kernel::SparseInput(_)) { 0 } else { count };
        self.instructions.push(Instruction {
            kernel,
            layer,
            input,
            output,
            tensors,
            parameters: self.parameter_count()..self.parameter_count() + count,
            row_length,
            sums: self.sum_count()..self.sum_count() + summed,
            fused: None,
            sparse: None,
        });
    }

    fn add_buffer(&mut self, shape: Shape) -> usize {
        self.buffers.push(shape.size());
        self.buffers.len() - 1
    }
}
