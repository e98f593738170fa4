use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_graph::{Graph, Operator};
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Batches, Engine, EngineError, RunState, Step, weights_of};
use fearless_simd::{Level, dispatch};

use crate::instruction::Kernel;
use crate::kernels::lanes;
use crate::kernels::norm::Moments;
use crate::kernels::optimizer::Update;
use crate::model::Model;
use crate::program::{Fusion, Program};
use crate::schedule::Task;
use crate::shard::Shard;
use crate::threads::Threads;
use crate::worker::{Pass, Worker};

/// Forward FLOPs in a step for each thread. With fewer, threads spend longer meeting than working.
const LEAST_FLOPS_A_THREAD: u64 = 1_000_000;

/// Floats of gradient in all workers together, which bounds the memory that many threads add to a large net.
const MOST_SUMS: u64 = 1 << 28;

/// This engine trains one plan on its data with the CPU.
pub struct CpuEngine<'a> {
    plan: &'a Plan,
    graph: Graph,
    batches: Batches<'a>,
    steps_done: usize,
    device: Device,
    level: Level,
    program: Program,
    model: Model,
    workers: Vec<Worker>,
    shards: Vec<Shard>,
    pool: Threads,
}

impl<'a> CpuEngine<'a> {
    /// Builds the engine. It uses at most `threads`: fewer when a batch is too little work to share. `device` names the hardware.
    pub fn new(plan: &'a Plan, data: &'a Dataset, device: Device, threads: NonZeroUsize) -> Result<Self, EngineError> {
        let worthwhile =
            (plan.spec().flops() * plan.batch_size() as u64 / LEAST_FLOPS_A_THREAD).min(threads.get() as u64);
        Self::at_level(Level::new(), plan, data, device, worthwhile as usize)
    }

    /// Fills in what this engine knows about a device.
    pub fn describe(mut device: Device, threads: NonZeroUsize) -> Device {
        device.engine = "derby-cpu".into();
        device.detail = match threads.get() {
            1 => format!("{}, 1 thread", instruction_set(Level::new())),
            threads => format!("{}, {threads} threads", instruction_set(Level::new())),
        };
        device
    }

    pub(crate) fn at_level(
        level: Level,
        plan: &'a Plan,
        data: &'a Dataset,
        device: Device,
        threads: usize,
    ) -> Result<Self, EngineError> {
        let lanes = dispatch!(level, simd => lanes(simd));
        let tiles = plan.batch_size().div_ceil(lanes);
        let graph = plan.spec().graph();
        let summed = graph.operations().iter().filter(|operation| operation.operator != Operator::Linear);
        let summed = summed.flat_map(|operation| &operation.parameters);
        let sums: u64 = summed.map(|summed| (summed.weight.place.len() + summed.bias.place.len()) as u64).sum();
        let most = threads.min(Threads::MOST_THREADS).min((MOST_SUMS / sums.max(1)) as usize);
        let tiles_each = tiles.div_ceil(most.max(1));
        let threads = NonZeroUsize::new(tiles.div_ceil(tiles_each)).unwrap_or(NonZeroUsize::MIN);
        let program = Program::new(&graph, lanes, tiles_each, Fusion::On);
        let model = Model::new(&program, &graph.initial_weights())?;
        Ok(Self {
            plan,
            graph,
            batches: Batches::new(data),
            steps_done: 0,
            device: Self::describe(device, threads),
            level,
            model,
            workers: (0..threads.get()).map(|_| Worker::new(&program)).collect::<Result<_, _>>()?,
            shards: Shard::all(&program, threads.get())?,
            pool: Threads::new(threads.get())?,
            program,
        })
    }

    fn take_steps(&mut self, steps: &[Step<'_>]) -> Vec<f32> {
        self.steps_done = steps.last().map_or(self.steps_done, |last| last.index + 1);
        let Self { graph, batches, level, program, model, workers, shards, pool, .. } = self;
        let mut losses = Vec::with_capacity(steps.len());
        pool.enter(|| {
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
                    dispatch!(*level, simd => shard.update(simd, program, workers, update, values));
                });
                losses.push((workers.iter().map(|worker| worker.loss).sum::<f64>() / batch.size() as f64) as f32);
            }
            losses
        })
    }

    fn logits(&mut self, samples: Range<usize>) -> Vec<f32> {
        let Self { batches, level, program, model, workers, pool, .. } = self;
        let batch = batches.test(samples);
        let mut logits = vec![0.0; batch.size() * program.classes];
        model.use_running_statistics();
        share_out(workers, batch.size(), program.lanes);
        let pass = Pass { level: *level, program, model, batch, step: None };
        pool.enter(|| {
            pool.each(workers, &mut logits, &|worker| worker.share.len() * program.classes, &|worker, logits| {
                worker.run(&pass, &program.prediction, logits);
            });
        });
        logits
    }

    fn read_weights(&self) -> Vec<f32> {
        let mut weights = vec![0.0; self.graph.weight_count()];
        self.model.export(&self.program, &mut weights);
        weights
    }

    /// The shards lie end to end, so together their slots are laid out like the parameters.
    fn read_slot(&self, slot: usize) -> Vec<f32> {
        let rows = self.shards.iter().map(|shard| &shard.slots[slot][..]).collect::<Vec<_>>().concat();
        let mut list = vec![0.0; self.graph.weight_count()];
        self.program.unpack(&rows, &mut list);
        list
    }

    fn write_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(&self.graph)?;
        self.steps_done = state.step();
        self.model.import(&self.program, state.weights());
        self.shards.iter_mut().flat_map(|shard| &mut shard.slots).for_each(|slot| slot.fill(0.0));
        for (slot, list) in state.optimizer().iter().enumerate() {
            let mut rows = vec![0.0; self.program.parameter_count()];
            self.program.pack(list, &mut rows);
            let places = self.shards.iter_mut().flat_map(|shard| shard.slots[slot].iter_mut());
            places.zip(rows).for_each(|(place, value)| *place = value);
        }
        Ok(())
    }
}

// An async function is compiled in the crate that awaits it, at that crate's optimisation level, so the work is in plain ones.
impl Engine for CpuEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        Ok(self.take_steps(steps))
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        Ok(self.logits(samples))
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), &self.read_weights())
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.write_state(&weights.into())
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        let slots = (0..self.graph.optimizer().slots()).map(|slot| self.read_slot(slot));
        Ok(RunState::new(self.steps_done, self.read_weights(), slots.collect()))
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        self.write_state(state)
    }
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

fn instruction_set(level: Level) -> &'static str {
    match (dispatch!(level, simd => lanes(simd)), std::env::consts::ARCH) {
        (16, _) => "AVX-512",
        (8, _) => "AVX2",
        (_, "x86_64") => "SSE",
        (_, "aarch64") => "NEON",
        _ if cfg!(target_feature = "simd128") => "wasm SIMD128",
        _ => "no SIMD",
    }
}
