//! A plan compiled for one vector width: operations, their buffers, and the stages of a step.

use std::ops::Range;

use derby_spec::{Layer, LayerKind, Plan, Shape};
use derby_training::EngineError;

use crate::buffer::LINE;
use crate::kernels::activation::Activation;
use crate::kernels::conv::Conv;
use crate::kernels::dropout::Dropout;
use crate::kernels::linear::Linear;
use crate::kernels::norm::Norm;
use crate::kernels::pad::Pad;
use crate::kernels::pool::Pool;

/// More tiles than this in a group no longer speed up a linear layer.
const MOST_GROUPED_TILES: usize = 12;

pub(crate) enum Operation {
    /// Saves an activation function's output, which its backward pass needs, from the next operation in place.
    Copy,
    Pad(Pad),
    Conv(Conv),
    /// With the buffer that holds its winners.
    MaxPool(Pool, usize),
    AveragePool(Pool),
    Linear(Linear),
    Activation(Activation),
    Dropout(Dropout),
    /// With its channels' place among all of the net's batch-norm channels.
    Norm(Norm, Range<usize>),
}

pub(crate) struct Node {
    pub operation: Operation,
    /// The spec's layer that this is, or is part of.
    pub layer: usize,
    /// Buffers; the same one for an operation in place.
    pub input: usize,
    pub output: usize,
    /// Its place among all parameters: one row for each output channel, of its weights and then its bias.
    pub parameters: Range<usize>,
    pub row_length: usize,
    /// Its place among the gradients that each worker sums for itself, which is all but linear layers'.
    pub sums: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Task {
    Gather,
    Forward(usize),
    /// Sums a batch norm's input. Ends a stage.
    Measure(usize),
    Loss,
    /// Ends a stage if the node is a batch norm.
    ParameterGradient(usize),
    InputGradient(usize),
    Scatter,
}

pub(crate) struct Program {
    pub lanes: usize,
    pub classes: usize,
    pub seed: u32,
    pub pixel_values: [f32; 256],
    pub nodes: Vec<Node>,
    /// Values for each sample in each buffer. The input is the first.
    pub buffers: Vec<usize>,
    pub ledger_row: usize,
    pub norm_channels: usize,
    /// The workers meet after each stage.
    pub training: Vec<Vec<Task>>,
    pub prediction: Vec<Task>,
}

impl Program {
    pub(crate) fn new(plan: &Plan, lanes: usize) -> Result<Self, EngineError> {
        let mut program = Self {
            lanes,
            classes: plan.data().classes,
            seed: plan.spec().seed(),
            pixel_values: plan.spec().pixel_values(),
            nodes: Vec::new(),
            buffers: vec![Shape::INPUT.size()],
            ledger_row: 0,
            norm_channels: 0,
            training: Vec::new(),
            prediction: Vec::new(),
        };
        for (index, layer) in plan.spec().layers().iter().enumerate() {
            program.add_layer(index, layer)?;
        }
        // An odd number of cache lines spreads a column of the ledger over all of the cache's sets.
        program.ledger_row |= LINE;
        program.training = program.training_stages();
        let forward = (0..program.nodes.len()).map(Task::Forward);
        program.prediction = [Task::Gather].into_iter().chain(forward).chain([Task::Scatter]).collect();
        Ok(program)
    }

    /// The buffer with the latest node's output: in the end, the logits.
    pub(crate) fn last_buffer(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.output)
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.parameters.end)
    }

    pub(crate) fn sum_count(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.sums.end)
    }

    /// How many of a worker's tiles go through the net together. Activations want few, to stay in
    /// cache. Linear layers want many, to use each weight more than once. Batch norm needs all.
    pub(crate) fn group_tiles(&self, worker_tiles: usize) -> usize {
        if self.training.len() > 1 {
            return worker_tiles;
        }
        let linear_parameters = self.parameter_count() - self.sum_count();
        let tile_values = self.buffers.iter().sum::<usize>() * self.lanes;
        let wanted = linear_parameters.div_ceil(tile_values).clamp(1, MOST_GROUPED_TILES);
        worker_tiles.div_ceil(worker_tiles.div_ceil(wanted))
    }

    fn add_layer(&mut self, index: usize, layer: &Layer) -> Result<(), EngineError> {
        let (lanes, mut input, output) = (self.lanes, layer.input, layer.output);
        let dropout = |p, span| Operation::Dropout(Dropout { layer: index, p, draws: output.size() / span, span });
        let operation = match layer.kind {
            LayerKind::Flatten => return Ok(()),
            LayerKind::Conv2d { kernel, stride, padding, .. } => {
                if padding > 0 {
                    let pad = Pad::new(input, padding, lanes);
                    input = Shape::Image { channels: input.channels(), side: input.side() + 2 * padding };
                    self.add_node(Operation::Pad(pad), index, input, None);
                }
                Operation::Conv(Conv::new(input, output, kernel, stride, lanes))
            }
            LayerKind::MaxPool { size, stride } => {
                Operation::MaxPool(Pool::new(input, output, size, stride, lanes), self.add_buffer(output))
            }
            LayerKind::AvgPool { size, stride } => {
                Operation::AveragePool(Pool::new(input, output, size, stride, lanes))
            }
            LayerKind::Linear { units } => {
                let linear = Linear::new(input.size(), units, self.ledger_row);
                self.ledger_row = linear.ledger_end();
                Operation::Linear(linear)
            }
            LayerKind::Relu => Operation::Activation(Activation::Relu),
            LayerKind::Tanh => Operation::Activation(Activation::Tanh),
            LayerKind::Sigmoid => Operation::Activation(Activation::Sigmoid),
            LayerKind::Dropout { p } => dropout(p, 1),
            LayerKind::Dropout2d { p } => dropout(p, output.area()),
            LayerKind::BatchNorm => {
                self.norm_channels += output.channels();
                Operation::Norm(Norm { shape: output }, self.norm_channels - output.channels()..self.norm_channels)
            }
            other => return Err(EngineError::new(format!("The CPU engine lacks `{}` layers.", other.name()))),
        };
        self.add_node(operation, index, output, layer.fan_in());
        Ok(())
    }

    fn add_node(&mut self, operation: Operation, layer: usize, shape: Shape, fan_in: Option<usize>) {
        let in_place = matches!(operation, Operation::Activation(_) | Operation::Dropout(_));
        if in_place && matches!(self.nodes.last(), Some(Node { operation: Operation::Activation(_), .. })) {
            self.add_node(Operation::Copy, layer, shape, None);
        }
        let input = self.last_buffer();
        let output = if in_place { input } else { self.add_buffer(shape) };
        let row_length = fan_in.map_or(0, |fan_in| fan_in + 1);
        let count = row_length * shape.channels();
        let summed = if matches!(operation, Operation::Linear(_)) { 0 } else { count };
        let (parameters, sums) = (self.parameter_count(), self.sum_count());
        let (parameters, sums) = (parameters..parameters + count, sums..sums + summed);
        self.nodes.push(Node { operation, layer, input, output, parameters, row_length, sums });
    }

    fn add_buffer(&mut self, shape: Shape) -> usize {
        self.buffers.push(shape.size());
        self.buffers.len() - 1
    }

    fn training_stages(&self) -> Vec<Vec<Task>> {
        let (mut stages, mut stage) = (Vec::new(), vec![Task::Gather]);
        let is_norm = |node: &Node| matches!(node.operation, Operation::Norm(..));
        for (index, node) in self.nodes.iter().enumerate() {
            if is_norm(node) {
                stage.push(Task::Measure(index));
                stages.push(std::mem::take(&mut stage));
            }
            stage.push(Task::Forward(index));
        }
        stage.push(Task::Loss);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if !node.parameters.is_empty() {
                stage.push(Task::ParameterGradient(index));
            }
            // Nothing before the first parameters needs a gradient.
            if node.parameters.start == 0 {
                break;
            }
            if is_norm(node) {
                stages.push(std::mem::take(&mut stage));
            }
            stage.push(Task::InputGradient(index));
        }
        stages.push(stage);
        stages
    }
}
