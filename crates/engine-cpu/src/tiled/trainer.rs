//! Shares a step out to workers and shards.

use derby_graph::{Graph, Operator};
use derby_training::{Batch, Batches, EngineError, RunState, Step};
use fearless_simd::{Level, dispatch};

use super::instruction::Kernel;
use super::model::Model;
use super::program::{Fusion, Program};
use super::schedule::Task;
use super::shard::Shard;
use super::worker::{Pass, Worker};
use crate::kernels::lanes;
use crate::kernels::norm::Moments;
use crate::kernels::optimizer::Update;
use crate::threads::Threads;

/// Floats of gradient in all workers together, which bounds the memory that many threads add to a large net.
const MOST_SUMS: u64 = 1 << 23;

/// Up to this many parameters, a copy of them takes less time than waking the threads for another call.
const MOST_COPIED_PARAMETERS: usize = 1 << 16;

pub(crate) struct Trainer {
    pub(super) level: Level,
    pub(super) program: Program,
    pub(super) model: Model,
    pub(super) workers: Vec<Worker>,
    pub(super) shards: Vec<Shard>,
    pub(super) pool: Threads,
    /// Room for the model as it is when each of these numbers of steps is done.
    copies: Vec<(usize, Model)>,
}

impl Trainer {
    /// It uses fewer `threads` than it is given if the batch has too few tiles.
    pub(crate) fn new(level: Level, graph: &Graph, batch_size: usize, threads: usize) -> Result<Self, EngineError> {
        let lanes = dispatch!(level, simd => lanes(simd));
        let [threads, tiles_each] = share_tiles(graph, batch_size.div_ceil(lanes), threads);
        let program = Program::new(graph, lanes, tiles_each, Fusion::On);
        Ok(Self {
            level,
            model: Model::new(&program, &graph.initial_weights())?,
            workers: (0..threads).map(|_| Worker::new(&program)).collect::<Result<_, _>>()?,
            shards: Shard::all(&program, threads)?,
            pool: Threads::new(threads)?,
            program,
            copies: Vec::new(),
        })
    }

    /// Returns about the bytes that `new` takes at any batch size.
    pub(crate) fn memory_needed(graph: &Graph, lanes: usize, threads: usize) -> impl Fn(usize) -> u64 + use<> {
        let one_tile = Program::new(graph, lanes, 1, Fusion::On);
        let [most_workers, _] = share_tiles(graph, threads, threads);
        let largest = one_tile.buffers.iter().copied().max().unwrap_or(0);
        let tile_floats = (one_tile.buffers.iter().sum::<usize>() + 2 * largest) as u64 * lanes as u64;
        move |batch_size| {
            let tiles = batch_size.div_ceil(lanes) as u64;
            let workers = tiles.min(most_workers as u64);
            let tiles_at_once = tiles.min(workers.saturating_mul(one_tile.most_group_tiles() as u64));
            let weights = 3 * one_tile.parameter_count() as u64 + workers * one_tile.sum_count() as u64;
            4 * (weights + tiles * one_tile.saved as u64 + tiles_at_once * tile_floats)
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers.len()
    }

    pub(crate) fn take_steps(&mut self, graph: &Graph, batches: Batches, steps: &[Step]) -> Vec<f32> {
        let Self { level, program, model, workers, shards, pool, copies } = self;
        let mut losses = Vec::with_capacity(steps.len());
        for step in steps {
            let batch = batches.training(step);
            share_out(workers, batch.size(), program.lanes);
            for (index, tasks) in program.training.iter().enumerate() {
                let pass = Pass { level: *level, program, model, batch, step: Some(step.index) };
                pool.each(workers, &mut [], &|_| 0, &|worker, _| {
                    if index == 0 {
                        worker.clear();
                    }
                    worker.run(&pass, tasks, &mut []);
                });
                combine(model, program, tasks[tasks.len() - 1], workers, batch.size());
            }
            let update = Update::new(graph.optimizer(), step);
            pool.each(shards, &mut model.parameters, &|shard| shard.size, &|shard, values| {
                shard.update_at(*level, program, workers, Some(update), values);
            });
            losses.push((workers.iter().map(|worker| worker.loss).sum::<f64>() / batch.size() as f64) as f32);
            if let Some((_, copy)) = copies.iter_mut().find(|(done, _)| *done == step.index + 1) {
                copy.copy_from(model);
            }
        }
        losses
    }

    pub(crate) fn logits(&mut self, batch: Batch) -> Vec<f32> {
        let Self { level, program, model, workers, pool, .. } = self;
        let mut logits = vec![0.0; batch.size() * program.classes];
        model.use_running_statistics();
        share_out(workers, batch.size(), program.lanes);
        let pass = Pass { level: *level, program, model, batch, step: None };
        pool.each(workers, &mut logits, &|worker| worker.share.len() * program.classes, &|worker, logits| {
            worker.run(&pass, &program.prediction, logits);
        });
        logits
    }

    pub(crate) fn read_weights(&self, list: &mut [f32]) {
        self.model.export(&self.program, list);
    }

    /// Has the model copied whenever one of these numbers of steps is done, unless ending a call there is cheaper.
    pub(crate) fn copy_weights_after(&mut self, steps: &[usize]) -> bool {
        let is_worthwhile = self.threads() > 1 && self.program.parameter_count() <= MOST_COPIED_PARAMETERS;
        let copies =
            steps.iter().filter(|_| is_worthwhile).map(|&done| Some((done, Model::blank(&self.program).ok()?)));
        self.copies = copies.collect::<Option<_>>().unwrap_or_default();
        !self.copies.is_empty()
    }

    /// Takes those copies, each as a list of weights of this length.
    pub(crate) fn copied_weights(&mut self, length: usize) -> Vec<Vec<f32>> {
        let export = |(_, copy): (usize, Model)| {
            let mut list = vec![0.0; length];
            copy.export(&self.program, &mut list);
            list
        };
        self.copies.drain(..).map(export).collect()
    }

    /// The shards lie end to end, so together their slots are laid out like the parameters.
    pub(crate) fn read_slot(&self, slot: usize, list: &mut [f32]) {
        let rows = self.shards.iter().map(|shard| &shard.slots[slot][..]).collect::<Vec<_>>().concat();
        self.program.unpack(&rows, list);
    }

    pub(crate) fn write_state(&mut self, state: &RunState) {
        self.model.import(&self.program, state.weights());
        self.shards.iter_mut().flat_map(|shard| &mut shard.slots).for_each(|slot| slot.fill(0.0));
        for (slot, list) in state.optimizer().iter().enumerate() {
            let mut rows = vec![0.0; self.program.parameter_count()];
            self.program.pack(list, &mut rows);
            let places = self.shards.iter_mut().flat_map(|shard| shard.slots[slot].iter_mut());
            places.zip(rows).for_each(|(place, value)| *place = value);
        }
    }
}

/// Returns the number of workers, and the most tiles that each takes.
fn share_tiles(graph: &Graph, tiles: usize, threads: usize) -> [usize; 2] {
    let summed = graph.operations().iter().filter(|operation| !matches!(operation.operator, Operator::Linear { .. }));
    let summed = summed.flat_map(|operation| &operation.parameters).flat_map(|parameters| parameters.trained());
    let sums: u64 = summed.map(|tensor| tensor.place.len() as u64).sum();
    let each = tiles.div_ceil(threads.min((MOST_SUMS / sums.max(1)) as usize).max(1));
    [tiles.div_ceil(each), each]
}

/// If `task`, the last of a stage, left sums for a batch norm, combines them over the whole batch.
fn combine(model: &mut Model, program: &Program, task: Task, workers: &[Worker], batch: usize) {
    let (Task::Measure(index) | Task::ParameterGradient(index)) = task else { return };
    let instruction = &program.instructions[index];
    let Kernel::Norm(norm, channels) = &instruction.kernel else { return };
    for (offset, channel) in channels.clone().enumerate() {
        if let Task::Measure(_) = task {
            model.observe(
                channel,
                workers.iter().fold(Moments::default(), |all, worker| all.merge(worker.moments[channel])),
            );
        } else {
            let first = instruction.sums.start + 2 * offset;
            let total = |at: usize| workers.iter().map(|worker| worker.sums[first + at]).sum::<f32>();
            model.statistics[channel].gradient_means = [0, 1].map(|at| total(at) / (batch * norm.shape.area()) as f32);
        }
    }
}

/// Gives the workers equal runs of whole tiles. The last ones get what is left, which may be nothing.
fn share_out(workers: &mut [Worker], samples: usize, lanes: usize) {
    let each = samples.div_ceil(workers.len()).next_multiple_of(lanes);
    for (index, worker) in workers.iter_mut().enumerate() {
        worker.share = samples.min(index * each)..samples.min((index + 1) * each);
    }
}
