//! A plan compiled for one vector width: operations, their buffers, and the stages of a step.

use std::ops::Range;

use derby_spec::{Layer, LayerKind, Plan, Shape};
use derby_training::EngineError;

use crate::kernels::activation::Activation;
use crate::kernels::conv::Conv;
use crate::kernels::conv_pool::ConvPool;
use crate::kernels::dropout::Dropout;
use crate::kernels::linear::{Linear, ROW_MULTIPLE};
use crate::kernels::norm::Norm;
use crate::kernels::pad::Pad;
use crate::kernels::pool::Pool;
use crate::kernels::sparse::Sparse;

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
    /// Of a convolution whose next node is a max pool: the forward pass of both, and the backward pass of both.
    pub fused: Option<ConvPool>,
    pub sparse: Option<Sparse>,
}

#[derive(Clone, Copy)]
pub(crate) enum Task {
    Gather,
    Forward(usize),
    /// Of a node that has a `ConvPool`.
    FusedForward(usize),
    /// Sums a batch norm's input. Ends a stage.
    Measure(usize),
    Loss,
    /// Ends a stage if the node is a batch norm.
    ParameterGradient(usize),
    InputGradient(usize),
    /// Both gradients of a node that has a `Sparse`.
    SparseGradients(usize),
    Scatter,
}

/// Whether layers may be reordered and fused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fusion {
    On,
    /// For looking at each layer's own output.
    Off,
}

pub(crate) struct Program {
    pub lanes: usize,
    pub classes: usize,
    pub seed: u32,
    /// The slope and the offset that take a pixel's byte to the net's input.
    pub pixel_line: [f32; 2],
    pub nodes: Vec<Node>,
    /// Values for each sample in each buffer. The input is the first.
    pub buffers: Vec<usize>,
    /// The most that one worker takes of a batch.
    pub worker_tiles: usize,
    /// Floats in each worker's ledger.
    pub ledger: usize,
    pub norm_channels: usize,
    /// The workers meet after each stage.
    pub training: Vec<Vec<Task>>,
    pub prediction: Vec<Task>,
}

impl Program {
    pub(crate) fn new(plan: &Plan, lanes: usize, worker_tiles: usize, fusion: Fusion) -> Result<Self, EngineError> {
        let [black, .., white] = plan.spec().pixel_values();
        let mut program = Self {
            lanes,
            classes: plan.data().classes,
            seed: plan.spec().seed(),
            pixel_line: [((f64::from(white) - f64::from(black)) / 255.0) as f32, black],
            nodes: Vec::new(),
            buffers: vec![Shape::INPUT.size()],
            worker_tiles,
            ledger: 0,
            norm_channels: 0,
            training: Vec::new(),
            prediction: Vec::new(),
        };
        let (mut layers, mut before) = (plan.spec().layers().iter().copied().enumerate().collect::<Vec<_>>(), None);
        if fusion == Fusion::On {
            move_pools_first(&mut layers);
        }
        for (index, layer) in layers {
            program.add_layer(index, &layer, before.replace(layer).filter(|_| fusion == Fusion::On))?;
        }
        program.training = program.training_stages();
        let forward = (0..program.nodes.len()).filter_map(|index| program.forward_task(index));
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
    pub(crate) fn group_tiles(&self) -> usize {
        let worker_tiles = self.worker_tiles;
        if self.training.len() > 1 {
            return worker_tiles;
        }
        let linear_parameters = self.parameter_count() - self.sum_count();
        let tile_values = self.buffers.iter().sum::<usize>() * self.lanes;
        let wanted = linear_parameters.div_ceil(tile_values).clamp(1, MOST_GROUPED_TILES);
        worker_tiles.div_ceil(worker_tiles.div_ceil(wanted))
    }

    fn add_layer(&mut self, index: usize, layer: &Layer, before: Option<Layer>) -> Result<(), EngineError> {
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
                let mut pool = Pool::new(input, output, size, stride, lanes);
                if let (
                    Some(Layer { kind: LayerKind::Conv2d { kernel, stride: step, padding, .. }, input, .. }),
                    Some(conv),
                ) = (before, self.nodes.last_mut())
                {
                    let padded = Shape::Image { channels: input.channels(), side: input.side() + 2 * padding };
                    conv.fused = ConvPool::new(padded, (kernel, step), (size, stride), output, lanes);
                    conv.sparse =
                        Sparse::new(padded, (kernel, step), (size, stride), output, lanes, conv.parameters.start > 0);
                    if let Some(sparse) = &conv.sparse {
                        pool.labels = sparse.shifts.iter().map(|&shift| f32::from_bits(shift)).collect();
                    }
                }
                Operation::MaxPool(pool, self.add_buffer(output))
            }
            LayerKind::AvgPool { size, stride } => {
                Operation::AveragePool(Pool::new(input, output, size, stride, lanes))
            }
            LayerKind::Linear { units } => {
                let mut linear = Linear::new(input.size(), units, lanes, self.worker_tiles * lanes, self.ledger);
                // With few units, finding the ink costs more than it saves.
                linear.is_on_ink = self.buffers.len() == 1 && self.pixel_line[1] == 0.0 && units >= ROW_MULTIPLE;
                self.ledger = linear.ledger_end();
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
        self.nodes.push(Node {
            operation,
            layer,
            input,
            output,
            parameters,
            row_length,
            sums,
            fused: None,
            sparse: None,
        });
    }

    fn add_buffer(&mut self, shape: Shape) -> usize {
        self.buffers.push(shape.size());
        self.buffers.len() - 1
    }

    fn forward_task(&self, index: usize) -> Option<Task> {
        match &self.nodes[..=index] {
            [.., Node { fused: Some(_), .. }, _] => None,
            [.., Node { fused: Some(_), .. }] => Some(Task::FusedForward(index)),
            _ => Some(Task::Forward(index)),
        }
    }

    fn training_stages(&self) -> Vec<Vec<Task>> {
        let (mut stages, mut stage) = (Vec::new(), vec![Task::Gather]);
        let is_norm = |node: &Node| matches!(node.operation, Operation::Norm(..));
        for (index, node) in self.nodes.iter().enumerate() {
            if is_norm(node) {
                stage.push(Task::Measure(index));
                stages.push(std::mem::take(&mut stage));
            }
            stage.extend(self.forward_task(index));
        }
        stage.push(Task::Loss);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if node.sparse.is_some() {
                // In place of the pool's own.
                stage.pop();
                stage.push(Task::SparseGradients(index));
            } else if !node.parameters.is_empty() {
                stage.push(Task::ParameterGradient(index));
            }
            // Nothing before the first parameters needs a gradient.
            if node.parameters.start == 0 {
                break;
            }
            if is_norm(node) {
                stages.push(std::mem::take(&mut stage));
            }
            if node.sparse.is_none() {
                stage.push(Task::InputGradient(index));
            }
        }
        stages.push(stage);
        stages
    }
}

/// Moves each max pool ahead of the layers before it that keep a window's order.
/// That gives the same figures with a fraction of the work, and brings the pool next to its convolution.
fn move_pools_first(layers: &mut [(usize, Layer)]) {
    for start in 0..layers.len() {
        for at in (1..=start).rev() {
            let (pool, passed) = (layers[at].1, &mut layers[at - 1].1);
            let keeps_order = matches!(
                passed.kind,
                LayerKind::Relu | LayerKind::Tanh | LayerKind::Sigmoid | LayerKind::Dropout2d { .. }
            );
            if !keeps_order || !matches!(pool.kind, LayerKind::MaxPool { .. }) {
                break;
            }
            (passed.input, passed.output) = (pool.output, pool.output);
            layers.swap(at - 1, at);
        }
    }
}
