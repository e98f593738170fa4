//! The loss, the backward pass and the update.

use derby_graph::Graph;
use derby_training::{Batch, Batches, EngineError, RunState, Step};
use fearless_simd::{Level, dispatch};

use super::arena::Slot;
use super::net::{Model, Net};
use super::pointwise::{self, Draws};
use super::program::{Program, Purpose};
use super::stage::Kernel;
use super::sums::ChannelSums;
use super::workers::{Gradient, STREAMED_FLOATS, Schedule, Workers};
use crate::buffer::Buffer;
use crate::kernels::ends::Loss;
use crate::kernels::lanes;
use crate::kernels::optimizer::Update;
use crate::threads::Threads;

pub(crate) struct Trainer {
    pub(super) net: Net,
    pub(super) backward: Backward,
    /// The optimizer's state, laid out like the parameters. A slot that it does not use is empty.
    pub(super) slots: [Buffer; 2],
    pub(super) threads: Threads,
    thread_count: usize,
}

/// What the backward pass works on beside the model.
pub(super) struct Backward {
    /// Laid out like the parameters.
    pub gradient: Buffer,
    pub sums: ChannelSums,
    /// By each value's number: whether a reader has left its part of the gradient.
    pub is_begun: Vec<bool>,
}

impl Trainer {
    pub(crate) fn new(level: Level, graph: &Graph, batch_size: usize, threads: usize) -> Result<Self, EngineError> {
        let program = Program::new(graph, dispatch!(level, simd => lanes(simd)), Purpose::Training);
        let parameters = program.parameter_count() as u64;
        let slot = |index| Buffer::new(if index < graph.optimizer().slots() { parameters } else { 0 });
        let mut trainer = Self {
            backward: Backward {
                gradient: Buffer::new(parameters)?,
                sums: ChannelSums::new(program.summed_depth()),
                is_begun: vec![false; program.layouts.len()],
            },
            net: Net::new(level, program, batch_size, threads)?,
            slots: [slot(0)?, slot(1)?],
            threads: Threads::new(threads)?,
            thread_count: threads,
        };
        trainer.net.model.import(&graph.initial_weights());
        Ok(trainer)
    }

    /// Returns the bytes that `new` takes at any batch size.
    pub(crate) fn memory_needed(graph: &Graph, lanes: usize, threads: usize) -> impl Fn(usize) -> u64 + use<> {
        let program = Program::new(graph, lanes, Purpose::Training);
        let floats =
            (2 + graph.optimizer().slots() as u64) * program.parameter_count() as u64 + program.spare_floats() as u64;
        let fixed = 4 * floats
            + ChannelSums::bytes(program.summed_depth())
            + threads as u64 * program.scratch_size().total_bytes();
        let sample_bytes = 4 * program.slots.sample_floats();
        move |batch_size| fixed.saturating_add(sample_bytes.saturating_mul(batch_size as u64))
    }

    pub(crate) fn threads(&self) -> usize {
        self.thread_count
    }

    pub(crate) fn take_steps(&mut self, graph: &Graph, batches: Batches, steps: &[Step]) -> Vec<f32> {
        steps.iter().map(|step| self.take_step(graph, batches.training(step), step, None).0).collect()
    }

    /// Takes a step on this thread alone, and returns for each phase the multiply-adds of each task.
    #[cfg(test)]
    pub(crate) fn schedule(&mut self, graph: &Graph, batch: Batch, step: &Step) -> Schedule {
        self.take_step(graph, batch, step, Some(Vec::new())).1.unwrap_or_default()
    }

    fn take_step(
        &mut self,
        graph: &Graph,
        batch: Batch,
        step: &Step,
        schedule: Option<Schedule>,
    ) -> (f32, Option<Schedule>) {
        let Self { net, backward, slots, threads, .. } = self;
        net.enter(threads, |model, workers| {
            workers.schedule = schedule;
            let draws = Draws { step: step.index, first_place: 0 };
            let stages = 0..model.program.stages.len();
            model.gather(workers, batch, 0..batch.size());
            for stage in stages.clone() {
                model.measure(workers, stage, batch.size(), &mut backward.sums);
                model.forward(workers, stage, batch.size(), Some(draws));
            }
            let loss = loss(model, batch, batch.size(), graph.label_smoothing());
            backward.is_begun.fill(false);
            for stage in stages.rev() {
                backward.measure(model, workers, stage, batch.size());
                backward.run(model, workers, stage, batch.size(), draws);
            }
            update(workers, Update::new(graph.optimizer(), step), &mut model.parameters, &backward.gradient, slots);
            (loss, workers.schedule.take())
        })
    }

    pub(crate) fn logits(&mut self, batch: Batch) -> Vec<f32> {
        self.net.logits(&self.threads, batch)
    }

    pub(crate) fn read_weights(&self, list: &mut [f32]) {
        self.net.model.export(list);
    }

    pub(crate) fn read_slot(&self, slot: usize, list: &mut [f32]) {
        self.net.model.program.each_parameter(|listed, at| list[listed] = self.slots[slot][at]);
    }

    pub(crate) fn write_state(&mut self, state: &RunState) {
        self.net.model.import(state.weights());
        self.slots.iter_mut().for_each(|slot| slot.fill(0.0));
        for (slot, list) in self.slots.iter_mut().zip(state.optimizer()) {
            self.net.model.program.each_parameter(|listed, at| slot[at] = list[listed]);
        }
    }
}

/// Returns these samples' part of the mean loss of a batch of `whole` samples, and sets the logits' gradient.
pub(super) fn loss(model: &mut Model, batch: Batch, whole: usize, smoothing: f64) -> f32 {
    let Model { program, arena, .. } = model;
    let value = program.logits();
    let layout = program.layouts[value];
    let ([gradient], [logits]) =
        arena.lend(batch.size(), [program.slots.gradients[value]], [program.slots.values[value]]);
    let loss = Loss { classes: layout.shape.channels, batch: whole, smoothing: smoothing as f32 };
    let samples = logits.chunks_exact(layout.depth).zip(gradient.chunks_exact_mut(layout.depth)).enumerate();
    let losses = samples
        .map(|(place, (logits, gradient))| loss.cross_entropy(1, [batch.label(place)].into_iter(), logits, gradient));
    (losses.sum::<f64>() / whole as f64) as f32
}

impl Backward {
    /// Prepares a stage for [`Self::run`]. If it is a batch norm, sets and returns its parameters' gradient.
    pub(super) fn measure(&mut self, model: &mut Model, workers: &mut Workers, index: usize, samples: usize) -> &[f32] {
        model.recompute(workers, index, samples);
        let Model { program, arena, statistics, .. } = model;
        let stage = &program.stages[index];
        let Kernel::Norm(norm) = &stage.kernel else { return &[] };
        let [x, y] = stage.saved().map(|value| value.map_or(Slot::default(), |value| program.slots.saved[value]));
        let ([], saved) = arena.lend(samples, [], [x, y, program.slots.gradients[stage.output]]);
        let gradient = &mut self.gradient[stage.parameters.clone()];
        norm.parameter_gradient(workers, &mut self.sums, saved, &mut statistics[index], gradient);
        gradient
    }

    /// Takes one stage backward.
    pub(super) fn run(&mut self, model: &mut Model, workers: &mut Workers, index: usize, samples: usize, draws: Draws) {
        let Model { program, arena, parameters, statistics, zeros, spare, .. } = model;
        let stage = &program.stages[index];
        if !program.needs_gradient[stage.output] {
            return;
        }
        let [x, y] = stage.saved().map(|value| value.map_or(Slot::default(), |value| program.slots.saved[value]));
        let [dx, dy] = [stage.input, stage.output].map(|value| program.slots.gradients[value]);
        let d_addend = stage.addend.map_or(Slot::default(), |addend| program.slots.gradients[addend]);
        let mut begin = |value: usize| std::mem::replace(&mut self.is_begun[value], true);
        let is_begun = begin(stage.input);
        let is_addend_begun = stage.addend.is_some_and(begin);
        let gradient = &mut self.gradient[stage.parameters.clone()];
        match &stage.kernel {
            Kernel::Conv(conv) => {
                let ([dx], [x, dy]) = arena.lend(samples, [dx], [x, dy]);
                let (weights, biases) = gradient.split_at_mut(conv.weight_floats());
                conv.weight_gradient(workers, [x, dy, zeros], spare, weights);
                bias_gradient(workers, &mut self.sums, dy, biases);
                let operands = [&parameters[stage.parameters.clone()], zeros, dy];
                conv.input_gradient(workers, operands, spare, Gradient { values: dx, is_begun });
            }
            Kernel::Norm(norm) => {
                let ([dx, d_addend], saved) = arena.lend(samples, [dx, d_addend], [x, y, dy]);
                let inputs =
                    [Gradient { values: dx, is_begun }, Gradient { values: d_addend, is_begun: is_addend_begun }];
                norm.input_gradients(workers, &statistics[index], saved, inputs);
            }
            Kernel::MaxPool(pool) => {
                let ([dx], saved) = arena.lend(samples, [dx], [program.slots.winners[index], dy]);
                pool.max_gradient(workers, saved, Gradient { values: dx, is_begun });
            }
            Kernel::AveragePool(pool) => {
                let ([dx], [dy]) = arena.lend(samples, [dx], [dy]);
                pool.average_gradient(workers, dy, Gradient { values: dx, is_begun });
            }
            Kernel::Pointwise(pointwise) => {
                for (dx, is_begun) in [(dx, is_begun), (d_addend, is_addend_begun)] {
                    let ([dy, dx], [x, y]) = arena.lend(samples, [dy, dx], [x, y]);
                    if !dx.is_empty() {
                        let saved = if x.is_empty() { y } else { x };
                        pointwise.backward(workers, draws, saved, dy, Gradient { values: dx, is_begun });
                    }
                }
            }
            Kernel::Flatten(layouts) => {
                let ([dx], [dy]) = arena.lend(samples, [dx], [dy]);
                pointwise::flatten_gradient(workers, *layouts, dy, Gradient { values: dx, is_begun });
            }
        }
    }
}

/// `gradient[channel] = Σ_pixel dy[pixel][channel]`, unless there are no biases.
fn bias_gradient(workers: &mut Workers, sums: &mut ChannelSums, dy: &[f32], gradient: &mut [f32]) {
    let depth = gradient.len();
    if depth > 0 {
        let [totals, _] = sums.compute(workers, dy.len(), depth, &|range, [totals, _]| {
            dy[range].chunks_exact(depth).for_each(|pixel| pointwise::add(totals, pixel));
        });
        gradient.iter_mut().zip(totals).for_each(|(gradient, &total)| *gradient = total as f32);
    }
}

pub(super) fn update(
    workers: &mut Workers,
    update: Update,
    parameters: &mut [f32],
    gradient: &[f32],
    slots: &mut [Buffer; 2],
) {
    let [first, second] = slots;
    let level = workers.level;
    let lists = [parameters, first, second].map(|list| (list, STREAMED_FLOATS));
    workers.chunks(lists, |chunk, [weights, first, second], scratch| {
        let (spare_first, spare_second) = scratch.floats.split_at_mut(STREAMED_FLOATS);
        if first.is_empty() {
            spare_first.fill(0.0);
        }
        let first = if first.is_empty() { spare_first } else { first };
        let second = if second.is_empty() { spare_second } else { second };
        dispatch!(level, _ => update.apply(weights, &gradient[chunk * STREAMED_FLOATS..], first, second));
    });
}
