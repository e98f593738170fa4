//! A step's first phase: one share of the batch, forward and backward.

use std::ops::Range;

use derby_training::{Batch, EngineError};
use fearless_simd::{Level, Simd, dispatch};

use super::instruction::{Fused, Instruction, Kernel};
use super::model::Model;
use super::program::Program;
use super::schedule::Task;
use crate::buffer::Buffer;
use crate::kernels::ends::Loss;
use crate::kernels::linear::{NonzeroSamples, Saved, SparseInput};
use crate::kernels::norm::Moments;
use crate::kernels::sparse::Scratch;
use crate::kernels::{apart, conv5_pool, ends, gelu, lanes};

/// What all workers share during a stage.
pub(crate) struct Pass<'a> {
    pub level: Level,
    pub program: &'a Program,
    pub model: &'a Model,
    pub batch: Batch<'a>,
    /// `None` in evaluation.
    pub step: Option<usize>,
}

pub(crate) struct Worker {
    /// Its places in the batch.
    pub share: Range<usize>,
    /// A replica is given only a part of the batch: where that starts, and how many samples it lacks.
    pub first_place: usize,
    pub samples_elsewhere: usize,
    /// The sum of its samples' losses.
    pub loss: f64,
    /// Its part of the gradients of convolutions and batch norms.
    pub sums: Buffer,
    pub moments: Vec<Moments>,
    /// What linear layers' gradients follow from.
    saved: Buffer,
    nonzero: NonzeroSamples,
    /// An image of zeros, for the lanes that have no sample.
    blank: Vec<u8>,
    /// A group's images, where they do not lie in memory as the net sees them.
    images: Vec<u8>,
    /// These two are for each instruction.
    scratch: Vec<Option<Scratch>>,
    transformed: Vec<Option<conv5_pool::Scratch>>,
    group_samples: usize,
    buffers: Vec<Buffer>,
    /// The gradient at the latest instruction of the backward pass, and room for the one before it.
    gradient: Buffer,
    spare: Buffer,
}

impl Worker {
    pub(crate) fn new(program: &Program) -> Result<Self, EngineError> {
        let group_samples = program.group_tiles() * program.lanes;
        let buffer = |size: usize| Buffer::new(size as u64 * group_samples as u64);
        let scratch = |instruction: &Instruction| {
            instruction.sparse.as_ref().map(|sparse| sparse.scratch(program.lanes)).transpose()
        };
        let transformed = |instruction: &Instruction| match &instruction.fused {
            Some(Fused::Winograd(fused)) => fused.scratch(program.lanes).map(Some),
            Some(Fused::Direct(_)) | None => Ok(None),
        };
        let nonzero = program.instructions.iter().find_map(|instruction| {
            let Kernel::SparseInput(linear) = &instruction.kernel else { return None };
            Some(linear.lists(program.lanes, program.worker_tiles * program.lanes))
        });
        let largest = program.buffers.iter().copied().max().unwrap_or(0);
        Ok(Self {
            share: 0..0,
            first_place: 0,
            samples_elsewhere: 0,
            loss: 0.0,
            sums: Buffer::new(program.sum_count() as u64)?,
            moments: vec![Moments::default(); program.norm_channels],
            saved: Buffer::new(program.saved as u64)?,
            nonzero: nonzero.unwrap_or_default(),
            blank: vec![0; program.buffers[0]],
            images: vec![0; program.buffers[0] * group_samples],
            scratch: program.instructions.iter().map(scratch).collect::<Result<_, _>>()?,
            transformed: program.instructions.iter().map(transformed).collect::<Result<_, _>>()?,
            group_samples,
            buffers: program.buffers.iter().map(|&size| buffer(size)).collect::<Result<_, _>>()?,
            gradient: buffer(largest)?,
            spare: buffer(largest)?,
        })
    }

    pub(crate) fn saved(&self) -> Saved<'_> {
        Saved { values: &self.saved, samples: self.share.len(), nonzero: &self.nonzero }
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
        let Pass { program, batch, .. } = group.pass;
        let last = program.last_buffer();
        match task {
            Task::Gather => self.gather(simd, group),
            Task::Forward(instruction) => self.forward(simd, group, &program.instructions[instruction]),
            Task::FusedForward(instruction) => self.fused_forward(simd, group, instruction),
            Task::Measure(instruction) => {
                if let Instruction { kernel: Kernel::Norm(norm, channels), input, .. } =
                    &program.instructions[instruction]
                {
                    norm.measure(simd, group.places.len(), &self.buffers[*input], &mut self.moments[channels.clone()]);
                }
            }
            Task::Loss => {
                let labels = group.places.clone().map(|place| batch.label(place));
                let gradient = &mut self.gradient[group.extent(last)];
                let batch = batch.size() + self.samples_elsewhere;
                let loss = Loss { classes: program.classes, batch, smoothing: program.label_smoothing };
                self.loss += loss.cross_entropy(lanes(simd), labels, &self.buffers[last], gradient);
            }
            Task::ParameterGradient(instruction) => {
                self.parameter_gradient(simd, group, &program.instructions[instruction])
            }
            Task::InputGradient(instruction) => self.input_gradient(simd, group, &program.instructions[instruction]),
            Task::SparseGradients(instruction) => self.sparse_gradients(simd, group, instruction),
            Task::Scatter => {
                let rows = &mut logits[group.rows(&self.share, program.classes)];
                ends::scatter(lanes(simd), program.classes, &self.buffers[last], rows);
            }
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, group: &Group) {
        let Pass { program, batch, .. } = group.pass;
        let rooms = self.images.chunks_exact_mut(self.blank.len());
        let images = group.places.clone().zip(rooms).map(|(place, room)| {
            batch.in_memory(place).unwrap_or_else(move || {
                batch.read(place, room);
                room
            })
        });
        let x = &mut self.buffers[0][group.extent(0)];
        match program.pixel_line {
            Some(line) => ends::gather(simd, images, &self.blank, line, x),
            None => ends::gather_by_table(lanes(simd), images, &program.pixel_values, x),
        }
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, group: &Group, instruction: &Instruction) {
        let Pass { model, step, .. } = group.pass;
        let parameters = &model.parameters[instruction.parameters.clone()];
        let (earlier, later) = self.buffers.split_at_mut(instruction.output);
        let y = &mut later[0][group.extent(instruction.output)];
        let x = || &earlier[instruction.input][group.extent(instruction.input)];
        match &instruction.kernel {
            Kernel::Copy => y.copy_from_slice(x()),
            Kernel::Pad(pad) => pad.forward(x(), y),
            Kernel::Conv(conv) => conv.forward(simd, parameters, x(), y),
            Kernel::MaxPool(pool, winners) => {
                let (inputs, winners) = earlier.split_at_mut(*winners);
                pool.max(simd, &inputs[instruction.input], y, &mut winners[0]);
            }
            Kernel::AveragePool(pool) => pool.average(simd, x(), y),
            Kernel::Linear(linear) => linear.forward(simd, parameters, x(), y),
            Kernel::SparseInput(linear) => apart!(simd, linear.forward(simd, parameters, x(), y)),
            Kernel::Activation(activation) => activation.forward(simd, y),
            Kernel::Gelu => gelu::forward(simd, x(), y),
            Kernel::Dropout(dropout) => {
                if let Some(step) = *step {
                    dropout.apply(simd, step, self.first_place + group.places.start, y);
                }
            }
            Kernel::Norm(norm, channels) => {
                norm.forward(simd, group.places.len(), parameters, &model.statistics[channels.clone()], x(), y);
            }
        }
    }

    #[inline(always)]
    fn fused_forward<S: Simd>(&mut self, simd: S, group: &Group, index: usize) {
        let Pass { program, model, .. } = group.pass;
        let (instruction, next) = (&program.instructions[index], &program.instructions[index + 1]);
        let (Some(fused), Kernel::MaxPool(pool, winners)) = (&instruction.fused, &next.kernel) else { return };
        let buffers = self.buffers.get_disjoint_mut([instruction.input, instruction.output, next.output, *winners]);
        let [x, room, y, winners] = buffers.expect("neither kernel works in place");
        let (parameters, x) = (&model.parameters[instruction.parameters.clone()], &x[group.extent(instruction.input)]);
        match (fused, &mut self.transformed[index]) {
            (Fused::Direct(fused), _) => fused.forward(simd, parameters, &pool.labels, x, [room, y, winners]),
            (Fused::Winograd(fused), scratch) => {
                let scratch = scratch.as_mut().expect("it was made for this instruction");
                if group.places.start == self.share.start {
                    fused.begin(parameters, scratch);
                }
                fused.forward(simd, [parameters, &pool.labels, x], scratch, [y, winners]);
            }
        }
    }

    #[inline(always)]
    fn parameter_gradient<S: Simd>(&mut self, simd: S, group: &Group, instruction: &Instruction) {
        let model = group.pass.model;
        let (x, dy) = (
            &self.buffers[instruction.input][group.extent(instruction.input)],
            &self.gradient[group.extent(instruction.output)],
        );
        let sums = &mut self.sums[instruction.sums.clone()];
        let first = group.places.start - self.share.start;
        match &instruction.kernel {
            Kernel::Conv(conv) => conv.parameter_gradient(simd, x, dy, sums),
            Kernel::Linear(linear) => linear.save(simd, x, dy, &mut self.saved, first),
            Kernel::SparseInput(linear) => {
                linear.linear.save(simd, x, dy, &mut self.saved, first);
                linear.list_samples(simd, &self.saved, first..first + group.places.len(), &mut self.nonzero);
            }
            Kernel::Norm(norm, channels) => {
                norm.parameter_gradient(simd, group.places.len(), &model.statistics[channels.clone()], x, dy, sums);
            }
            Kernel::Copy
            | Kernel::Pad(_)
            | Kernel::MaxPool(..)
            | Kernel::AveragePool(_)
            | Kernel::Activation(_)
            | Kernel::Gelu
            | Kernel::Dropout(_) => {}
        }
    }

    #[inline(always)]
    fn sparse_gradients<S: Simd>(&mut self, simd: S, group: &Group, index: usize) {
        let Pass { program, model, .. } = group.pass;
        let (instruction, pool) = (&program.instructions[index], &program.instructions[index + 1]);
        let (Some(sparse), Some(scratch), Kernel::MaxPool(_, winners)) =
            (&instruction.sparse, &mut self.scratch[index], &pool.kernel)
        else {
            return;
        };
        if group.places.start == self.share.start {
            sparse.begin(&model.parameters[instruction.parameters.clone()], scratch);
        }
        let (sums, dy) = (&mut self.sums[instruction.sums.clone()], &self.gradient[group.extent(pool.output)]);
        sparse.backward(
            simd,
            [&self.buffers[instruction.input], &self.buffers[*winners], dy],
            scratch,
            sums,
            &mut self.spare,
        );
        if group.places.end == self.share.end {
            sparse.end(scratch, sums);
        }
        std::mem::swap(&mut self.gradient, &mut self.spare);
    }

    #[inline(always)]
    fn input_gradient<S: Simd>(&mut self, simd: S, group: &Group, instruction: &Instruction) {
        let Pass { model, step, .. } = group.pass;
        let parameters = &model.parameters[instruction.parameters.clone()];
        let (dy, dx) =
            (&mut self.gradient[group.extent(instruction.output)], &mut self.spare[group.extent(instruction.input)]);
        let written = match &instruction.kernel {
            Kernel::Pad(pad) => {
                pad.backward(dy, dx);
                Written::Dx
            }
            Kernel::Conv(conv) => {
                conv.input_gradient(simd, parameters, dy, dx);
                Written::Dx
            }
            Kernel::MaxPool(pool, winners) => {
                pool.max_gradient(simd, &self.buffers[*winners], dy, dx);
                Written::Dx
            }
            Kernel::AveragePool(pool) => {
                pool.average_gradient(simd, dy, dx);
                Written::Dx
            }
            Kernel::Linear(linear) | Kernel::SparseInput(SparseInput { linear, .. }) => {
                linear.input_gradient(simd, parameters, dy, dx);
                Written::Dx
            }
            Kernel::Copy => Written::OverDy,
            Kernel::Gelu => {
                gelu::backward(simd, &self.buffers[instruction.input], dy);
                Written::OverDy
            }
            Kernel::Activation(activation) => {
                activation.backward(simd, &self.buffers[instruction.output], dy);
                Written::OverDy
            }
            Kernel::Dropout(dropout) => {
                dropout.apply(simd, step.unwrap_or_default(), self.first_place + group.places.start, dy);
                Written::OverDy
            }
            Kernel::Norm(norm, channels) => {
                let (statistics, x) = (&model.statistics[channels.clone()], &self.buffers[instruction.input]);
                norm.input_gradient(simd, group.places.len(), parameters, statistics, x, dy);
                Written::OverDy
            }
        };
        if let Written::Dx = written {
            std::mem::swap(&mut self.gradient, &mut self.spare);
        }
    }
}

/// Where a kernel has left the gradient of its input.
enum Written {
    Dx,
    OverDy,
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
