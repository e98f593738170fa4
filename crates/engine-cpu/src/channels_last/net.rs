//! A program with its weights and its memory, and the forward pass.

use std::ops::Range;

use derby_graph::Graph;
use derby_training::{Batch, EngineError};
use fearless_simd::{Level, dispatch};

use super::arena::{Arena, Slot};
use super::lifetimes::Slots;
use super::norm::Statistics;
use super::pointwise::{self, Draws};
use super::program::{Program, Purpose};
use super::stage::Kernel;
use super::sums::ChannelSums;
use super::workers::{Scratch, Workers};
use crate::buffer::Buffer;
use crate::kernels::lanes;
use crate::threads::Threads;

/// Floats of values for which a net that only predicts takes several samples at once.
const INSPECTED_FLOATS: u64 = 1 << 22;

pub(crate) struct Net {
    level: Level,
    scratch: Vec<Scratch>,
    pub(super) model: Model,
}

/// All of a net that its stages work on.
pub(super) struct Model {
    pub program: Program,
    pub parameters: Buffer,
    pub running: Vec<f32>,
    /// For each stage, though only a batch norm's has channels.
    pub statistics: Vec<Statistics>,
    pub arena: Arena,
    pub zeros: Vec<f32>,
    /// For one convolution at a time.
    pub spare: Buffer,
}

impl Net {
    /// Builds a net that only predicts, on one thread.
    pub(crate) fn for_inspection(level: Level, graph: &Graph, weights: &[f32]) -> Result<Self, EngineError> {
        let program = Program::new(graph, dispatch!(level, simd => lanes(simd)), Purpose::Inspection);
        let capacity = (INSPECTED_FLOATS / program.slots.sample_floats()).clamp(1, 64) as usize;
        let mut net = Self::new(level, program, capacity, 1)?;
        net.model.import(weights);
        Ok(net)
    }

    pub(super) fn new(level: Level, program: Program, capacity: usize, threads: usize) -> Result<Self, EngineError> {
        let statistics = program.stages.iter().map(|stage| Statistics::new(stage.running.len() / 2)).collect();
        Ok(Self {
            level,
            scratch: (0..threads).map(|_| Scratch::new(program.scratch_size())).collect::<Result<_, _>>()?,
            model: Model {
                parameters: Buffer::new(program.parameter_count() as u64)?,
                running: vec![0.0; program.running_count()],
                statistics,
                arena: Arena::new(program.slots.sample_floats(), capacity)?,
                zeros: vec![0.0; program.largest_depth()],
                spare: Buffer::new(program.spare_floats() as u64)?,
                program,
            },
        })
    }

    /// Lends the model, and the workers that are to work on it.
    pub(super) fn enter<R>(&mut self, threads: &Threads, work: impl FnOnce(&mut Model, &mut Workers) -> R) -> R {
        let Self { level, scratch, model } = self;
        work(model, &mut Workers { level: *level, threads, scratch, schedule: None })
    }

    /// Returns the logits in evaluation mode, as `[sample, class]`.
    pub(crate) fn logits(&mut self, threads: &Threads, batch: Batch) -> Vec<f32> {
        self.enter(threads, |model, workers| {
            let mut logits = Vec::new();
            for first in (0..batch.size()).step_by(model.arena.capacity) {
                let places = first..batch.size().min(first + model.arena.capacity);
                model.gather(workers, batch, places.clone());
                (0..model.program.stages.len()).for_each(|stage| model.forward(workers, stage, places.len(), None));
                model.read(model.program.logits(), places.len(), &mut logits);
            }
            logits
        })
    }

    /// Returns each layer's output for a batch's first sample, by the layer's number.
    pub(crate) fn trace(&mut self, batch: Batch) -> Vec<Vec<f32>> {
        self.enter(&Threads::single(), |model, workers| {
            let mut outputs = vec![Vec::new(); model.program.stages.len()];
            model.gather(workers, batch, 0..1);
            for index in 0..outputs.len() {
                model.forward(workers, index, 1, None);
                let stage = &model.program.stages[index];
                let (value, layer) = (stage.output, stage.layer);
                model.read(value, 1, &mut outputs[layer]);
            }
            outputs
        })
    }
}

impl Model {
    /// `weights` is a run's list.
    pub(super) fn import(&mut self, weights: &[f32]) {
        let Self { program, parameters, running, .. } = self;
        // A diverged run may have left its NaNs in the spare channels.
        parameters.fill(0.0);
        running.fill(0.0);
        program.each_parameter(|listed, at| parameters[at] = weights[listed]);
        program.each_running_statistic(|listed, at| running[at] = weights[listed]);
    }

    pub(super) fn export(&self, weights: &mut [f32]) {
        self.program.each_parameter(|listed, at| weights[listed] = self.parameters[at]);
        self.program.each_running_statistic(|listed, at| weights[listed] = self.running[at]);
    }

    /// Makes the net's input of some of a batch's samples.
    pub(super) fn gather(&mut self, workers: &mut Workers, batch: Batch, places: Range<usize>) {
        let Program { layouts, slots, pixel_values, .. } = &self.program;
        let input = layouts[0];
        let ([x], []) = self.arena.lend(places.len(), [slots.values[0]], []);
        workers.chunks([(x, input.size())], |sample, [x], scratch| {
            batch.read(places.start + sample, &mut scratch.bytes);
            if input.depth > input.shape.channels {
                x.fill(0.0);
            }
            for (channel, (bytes, values)) in
                scratch.bytes.chunks_exact(input.shape.area()).zip(pixel_values).enumerate()
            {
                x.chunks_exact_mut(input.depth)
                    .zip(bytes)
                    .for_each(|(pixel, &byte)| pixel[channel] = values[usize::from(byte)]);
            }
        });
    }

    /// If a stage is a batch norm, takes the moments of its input. In training, this comes before [`Self::forward`].
    pub(super) fn measure(&mut self, workers: &mut Workers, index: usize, samples: usize, sums: &mut ChannelSums) {
        let stage = &self.program.stages[index];
        if let Kernel::Norm(norm) = &stage.kernel {
            let ([], [x]) = self.arena.lend(samples, [], [self.program.slots.values[stage.input]]);
            norm.measure(workers, sums, x, &mut self.statistics[index]);
        }
    }

    /// Takes one stage forward.
    pub(super) fn forward(&mut self, workers: &mut Workers, index: usize, samples: usize, training: Option<Draws>) {
        let Slots { values, winners, .. } = &self.program.slots;
        let stage = &self.program.stages[index];
        let parameters = &self.parameters[stage.parameters.clone()];
        let addend = stage.addend.map_or(Slot::default(), |addend| values[addend]);
        let ([y, winners], [x, addend]) =
            self.arena.lend(samples, [values[stage.output], winners[index]], [values[stage.input], addend]);
        match &stage.kernel {
            Kernel::Conv(conv) => conv.forward(workers, [parameters, &self.zeros, x], &mut self.spare, y),
            Kernel::Norm(norm) => {
                let (statistics, running) = (&mut self.statistics[index], &mut self.running[stage.running.clone()]);
                match training {
                    Some(_) => statistics.observe(parameters, running),
                    None => statistics.use_running(parameters, running),
                }
                norm.forward(workers, statistics, [x, addend], y);
            }
            Kernel::MaxPool(pool) => pool.max(workers, x, [y, winners]),
            Kernel::AveragePool(pool) => pool.average(workers, x, y),
            Kernel::Pointwise(pointwise) => pointwise.forward(workers, training, [x, addend], y),
            Kernel::Flatten(layouts) => pointwise::flatten(workers, *layouts, x, y),
        }
    }

    /// Computes again what a stage's backward pass is the first to read, and was not kept.
    pub(super) fn recompute(&mut self, workers: &mut Workers, index: usize, samples: usize) {
        let Program { stages, slots, .. } = &self.program;
        for &source in &slots.recomputed[index] {
            let stage = &stages[source];
            let Kernel::Norm(norm) = &stage.kernel else { unreachable!("only batch norms are computed again") };
            let addend = stage.addend.map_or(Slot::default(), |addend| slots.saved[addend]);
            let ([y], inputs) =
                self.arena.lend(samples, [slots.saved[stage.output]], [slots.saved[stage.input], addend]);
            norm.forward(workers, &self.statistics[source], inputs, y);
        }
    }

    /// Appends a value's first samples to `list`, in the spec's order.
    fn read(&mut self, value: usize, samples: usize, list: &mut Vec<f32>) {
        let layout = self.program.layouts[value];
        let ([], [floats]) = self.arena.lend(samples, [], [self.program.slots.values[value]]);
        floats.chunks_exact(layout.size()).for_each(|sample| list.extend(layout.places().map(|at| sample[at])));
    }
}
