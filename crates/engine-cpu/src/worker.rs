//! A step's first phase: one share of the batch, forward and backward.

use std::ops::Range;

use derby_dataset::Samples;
use derby_training::EngineError;
use fearless_simd::{Level, Simd, dispatch};

use crate::buffer::Buffer;
use crate::kernels::linear::{Ink, Ledger};
use crate::kernels::norm::Moments;
use crate::kernels::sparse::Scratch;
use crate::kernels::{ends, lanes};
use crate::model::Model;
use crate::program::{Node, Operation, Program, Task};

/// What all workers share during a stage.
pub(crate) struct Pass<'a> {
    pub level: Level,
    pub program: &'a Program,
    pub model: &'a Model,
    pub data: &'a Samples,
    /// Positions in `data`.
    pub batch: &'a [u32],
    /// `None` in evaluation.
    pub step: Option<usize>,
}

pub(crate) struct Worker {
    /// Its places in the batch.
    pub share: Range<usize>,
    /// The sum of its samples' losses.
    pub loss: f64,
    /// Its part of the gradients of convolutions and batch norms.
    pub sums: Buffer,
    pub moments: Vec<Moments>,
    /// What linear layers' gradients follow from.
    ledger: Buffer,
    ink: Ink,
    /// For each node.
    scratch: Vec<Option<Scratch>>,
    group_samples: usize,
    buffers: Vec<Buffer>,
    /// The gradient at the latest node of the backward pass, and room for the one before it.
    gradient: Buffer,
    spare: Buffer,
}

impl Worker {
    pub(crate) fn new(program: &Program) -> Result<Self, EngineError> {
        let group_samples = program.group_tiles() * program.lanes;
        let buffer = |size: usize| Buffer::new(size as u64 * group_samples as u64);
        let scratch = |node: &Node| node.sparse.as_ref().map(|sparse| sparse.scratch(program.lanes)).transpose();
        let is_on_ink = |node: &Node| matches!(&node.operation, Operation::Linear(linear) if linear.is_on_ink);
        let largest = program.buffers.iter().copied().max().unwrap_or(0);
        Ok(Self {
            share: 0..0,
            loss: 0.0,
            sums: Buffer::new(program.sum_count() as u64)?,
            moments: vec![Moments::default(); program.norm_channels],
            ledger: Buffer::new(program.ledger as u64)?,
            ink: if program.nodes.iter().any(is_on_ink) {
                Ink::new(program.lanes, program.worker_tiles * program.lanes)
            } else {
                Ink::default()
            },
            scratch: program.nodes.iter().map(scratch).collect::<Result<_, _>>()?,
            group_samples,
            buffers: program.buffers.iter().map(|&size| buffer(size)).collect::<Result<_, _>>()?,
            gradient: buffer(largest)?,
            spare: buffer(largest)?,
        })
    }

    pub(crate) fn ledger(&self) -> Ledger<'_> {
        Ledger { values: &self.ledger, samples: self.share.len(), ink: &self.ink }
    }

    /// A buffer's values for the first sample.
    pub(crate) fn first_sample(&self, program: &Program, buffer: usize) -> Vec<f32> {
        self.buffers[buffer].iter().step_by(program.lanes).take(program.buffers[buffer]).copied().collect()
    }

    /// Forgets the previous step.
    pub(crate) fn clear(&mut self) {
        self.loss = 0.0;
        self.sums.fill(0.0);
        self.moments.fill(Moments::default());
    }

    /// Takes its share through `tasks`, a group of tiles at a time. `Task::Scatter` fills `logits`.
    pub(crate) fn run(&mut self, pass: &Pass, tasks: &[Task], logits: &mut [f32]) {
        for first in self.share.clone().step_by(self.group_samples) {
            let group = Group { pass, places: first..self.share.end.min(first + self.group_samples) };
            for &task in tasks {
                dispatch!(pass.level, simd => self.perform(simd, &group, task, logits));
            }
        }
    }

    #[inline(always)]
    fn perform<S: Simd>(&mut self, simd: S, group: &Group, task: Task, logits: &mut [f32]) {
        let Pass { program, data, batch, .. } = group.pass;
        let samples = batch[group.places.clone()].iter().map(|&sample| sample as usize);
        let last = program.last_buffer();
        match task {
            Task::Gather => {
                let images = samples.map(|sample| &data.images()[sample]);
                ends::gather(simd, images, program.pixel_line, &mut self.buffers[0][group.extent(0)]);
            }
            Task::Forward(node) => self.forward(simd, group, &program.nodes[node]),
            Task::FusedForward(node) => self.fused_forward(simd, group, node),
            Task::Measure(node) => {
                if let Node { operation: Operation::Norm(norm, channels), input, .. } = &program.nodes[node] {
                    norm.measure(simd, group.places.len(), &self.buffers[*input], &mut self.moments[channels.clone()]);
                }
            }
            Task::Loss => {
                let (labels, gradient) =
                    (samples.map(|sample| data.labels()[sample]), &mut self.gradient[group.extent(last)]);
                self.loss += ends::cross_entropy(
                    lanes(simd),
                    program.classes,
                    batch.len(),
                    labels,
                    &self.buffers[last],
                    gradient,
                );
            }
            Task::ParameterGradient(node) => self.parameter_gradient(simd, group, &program.nodes[node]),
            Task::InputGradient(node) => self.input_gradient(simd, group, &program.nodes[node]),
            Task::SparseGradients(node) => self.sparse_gradients(simd, group, node),
            Task::Scatter => {
                let rows = &mut logits[group.rows(&self.share, program.classes)];
                ends::scatter(lanes(simd), program.classes, &self.buffers[last], rows);
            }
        }
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, group: &Group, node: &Node) {
        let Pass { program, model, step, .. } = group.pass;
        let parameters = &model.parameters[node.parameters.clone()];
        let (earlier, later) = self.buffers.split_at_mut(node.output);
        let y = &mut later[0][group.extent(node.output)];
        let x = || &earlier[node.input][group.extent(node.input)];
        match &node.operation {
            Operation::Copy => y.copy_from_slice(x()),
            Operation::Pad(pad) => pad.forward(x(), y),
            Operation::Conv(conv) => conv.forward(simd, parameters, x(), y),
            Operation::MaxPool(pool, winners) => {
                let (inputs, winners) = earlier.split_at_mut(*winners);
                pool.max(simd, &inputs[node.input], y, &mut winners[0]);
            }
            Operation::AveragePool(pool) => pool.average(simd, x(), y),
            Operation::Linear(linear) => linear.forward(simd, parameters, x(), y),
            Operation::Activation(activation) => activation.forward(simd, y),
            Operation::Dropout(dropout) => {
                if let Some(step) = *step {
                    dropout.apply(simd, program.seed, step, group.places.start, y);
                }
            }
            Operation::Norm(norm, channels) => {
                norm.forward(simd, group.places.len(), parameters, &model.figures[channels.clone()], x(), y);
            }
        }
    }

    #[inline(always)]
    fn fused_forward<S: Simd>(&mut self, simd: S, group: &Group, index: usize) {
        let Pass { program, model, .. } = group.pass;
        let (node, next) = (&program.nodes[index], &program.nodes[index + 1]);
        let (Some(fused), Operation::MaxPool(pool, winners)) = (&node.fused, &next.operation) else { return };
        let buffers = self.buffers.get_disjoint_mut([node.input, node.output, next.output, *winners]);
        let [x, room, y, winners] = buffers.expect("neither operation works in place");
        fused.forward(
            simd,
            &model.parameters[node.parameters.clone()],
            &pool.labels,
            &x[group.extent(node.input)],
            [room, y, winners],
        );
    }

    #[inline(always)]
    fn parameter_gradient<S: Simd>(&mut self, simd: S, group: &Group, node: &Node) {
        let model = group.pass.model;
        let (x, dy) = (&self.buffers[node.input][group.extent(node.input)], &self.gradient[group.extent(node.output)]);
        let sums = &mut self.sums[node.sums.clone()];
        match &node.operation {
            Operation::Conv(conv) => conv.parameter_gradient(simd, x, dy, sums),
            Operation::Linear(linear) => {
                let first = group.places.start - self.share.start;
                linear.record(simd, x, dy, &mut self.ledger, first);
                linear.record_ink(simd, &self.ledger, first..first + group.places.len(), &mut self.ink);
            }
            Operation::Norm(norm, channels) => {
                norm.parameter_gradient(simd, group.places.len(), &model.figures[channels.clone()], x, dy, sums);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn sparse_gradients<S: Simd>(&mut self, simd: S, group: &Group, index: usize) {
        let Pass { program, model, .. } = group.pass;
        let (node, pool) = (&program.nodes[index], &program.nodes[index + 1]);
        let (Some(sparse), Some(scratch), Operation::MaxPool(_, winners)) =
            (&node.sparse, &mut self.scratch[index], &pool.operation)
        else {
            return;
        };
        if group.places.start == self.share.start {
            sparse.begin(&model.parameters[node.parameters.clone()], scratch);
        }
        let (sums, dy) = (&mut self.sums[node.sums.clone()], &self.gradient[group.extent(pool.output)]);
        sparse.backward(simd, [&self.buffers[node.input], &self.buffers[*winners], dy], scratch, sums, &mut self.spare);
        if group.places.end == self.share.end {
            sparse.end(scratch, sums);
        }
        std::mem::swap(&mut self.gradient, &mut self.spare);
    }

    #[inline(always)]
    fn input_gradient<S: Simd>(&mut self, simd: S, group: &Group, node: &Node) {
        let Pass { program, model, step, .. } = group.pass;
        let parameters = &model.parameters[node.parameters.clone()];
        let (dy, dx) = (&mut self.gradient[group.extent(node.output)], &mut self.spare[group.extent(node.input)]);
        match &node.operation {
            Operation::Pad(pad) => pad.backward(dy, dx),
            Operation::Conv(conv) => conv.input_gradient(simd, parameters, dy, dx),
            Operation::MaxPool(pool, winners) => pool.max_gradient(simd, &self.buffers[*winners], dy, dx),
            Operation::AveragePool(pool) => pool.average_gradient(simd, dy, dx),
            Operation::Linear(linear) => linear.input_gradient(simd, parameters, dy, dx),
            // The rest work in place.
            Operation::Copy => return,
            Operation::Activation(activation) => return activation.backward(simd, &self.buffers[node.output], dy),
            Operation::Dropout(dropout) => {
                return dropout.apply(simd, program.seed, step.unwrap_or_default(), group.places.start, dy);
            }
            Operation::Norm(norm, channels) => {
                let (figures, x) = (&model.figures[channels.clone()], &self.buffers[node.input]);
                return norm.input_gradient(simd, group.places.len(), parameters, figures, x, dy);
            }
        }
        std::mem::swap(&mut self.gradient, &mut self.spare);
    }
}

/// Samples that go through the net together.
struct Group<'a> {
    pass: &'a Pass<'a>,
    /// In the batch.
    places: Range<usize>,
}

impl Group<'_> {
    /// The part of a buffer, or of its gradient, that the group's tiles fill.
    #[inline(always)]
    fn extent(&self, buffer: usize) -> Range<usize> {
        let program = self.pass.program;
        0..self.places.len().next_multiple_of(program.lanes) * program.buffers[buffer]
    }

    /// The group's part of a table with a row for each sample of a share.
    #[inline(always)]
    fn rows(&self, share: &Range<usize>, row_length: usize) -> Range<usize> {
        (self.places.start - share.start) * row_length..(self.places.end - share.start) * row_length
    }
}
