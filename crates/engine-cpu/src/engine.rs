use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_protocol::Device;
use derby_spec::{Layer, LayerKind, Plan, Weights};
use derby_training::{Engine, EngineError, Step};
use fearless_simd::{Level, dispatch};

use crate::kernels::lanes;
use crate::kernels::optimizer::Update;
use crate::model::Model;
use crate::program::{Fusion, Program};
use crate::shard::Shard;
use crate::team::Team;
use crate::worker::{Pass, Worker};

/// Forward FLOPs in a step for each thread. With fewer, threads spend longer meeting than working.
const LEAST_FLOPS_A_THREAD: u64 = 1_000_000;

/// Floats of gradient in all workers together, which bounds the memory that many threads add to a large net.
const MOST_SUMS: u64 = 1 << 28;

/// The CPU engine, built for one plan and its data.
pub struct CpuEngine<'a> {
    plan: &'a Plan,
    data: &'a Dataset,
    device: Device,
    level: Level,
    program: Program,
    model: Model,
    workers: Vec<Worker>,
    shards: Vec<Shard>,
    team: Team,
}

impl<'a> CpuEngine<'a> {
    /// Uses at most `threads`: fewer when a batch is too little work to share. `device` names the hardware.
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
        let summed = plan.spec().layers().iter().filter(|layer| !matches!(layer.kind, LayerKind::Linear { .. }));
        let sums: u64 = summed.map(Layer::parameters).sum();
        let most = threads.min(Team::MOST_THREADS).min((MOST_SUMS / sums.max(1)) as usize);
        let tiles_each = tiles.div_ceil(most.max(1));
        let threads = NonZeroUsize::new(tiles.div_ceil(tiles_each)).unwrap_or(NonZeroUsize::MIN);
        let program = Program::new(plan, lanes, tiles_each, Fusion::On)?;
        let mut model = Model::new(&program)?;
        model.import(&program, &Weights::initial(plan.spec()));
        Ok(Self {
            plan,
            data,
            device: Self::describe(device, threads),
            level,
            model,
            workers: (0..threads.get()).map(|_| Worker::new(&program)).collect::<Result<_, _>>()?,
            shards: Shard::all(&program, threads.get())?,
            team: Team::new(threads.get())?,
            program,
        })
    }

    fn take_steps(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        let Self { plan, data, level, program, model, workers, shards, team, .. } = self;
        let mut losses = Vec::with_capacity(steps.len());
        team.enter(|| {
            for step in steps {
                let batch = step.samples;
                share_out(workers, batch.len(), program.lanes);
                for (index, tasks) in program.training.iter().enumerate() {
                    let pass =
                        Pass { level: *level, program, model, data: data.train(), batch, step: Some(step.index) };
                    team.each(workers, &mut [], &|_| 0, &|worker, _| {
                        if index == 0 {
                            worker.clear();
                        }
                        worker.run(&pass, tasks, &mut []);
                    });
                    model.combine(program, tasks[tasks.len() - 1], workers, batch.len());
                }
                let update = Update::new(plan.spec().optimizer(), step)?;
                team.each(shards, &mut model.parameters, &|shard| shard.size, &|shard, values| {
                    dispatch!(*level, simd => shard.update(simd, program, workers, update, values));
                });
                losses.push((workers.iter().map(|worker| worker.loss).sum::<f64>() / batch.len() as f64) as f32);
            }
            Ok(losses)
        })
    }

    fn logits(&mut self, samples: Range<usize>) -> Vec<f32> {
        let Self { data, level, program, model, workers, team, .. } = self;
        let batch: Vec<u32> = samples.map(|sample| sample as u32).collect();
        let mut logits = vec![0.0; batch.len() * program.classes];
        model.use_running_figures();
        share_out(workers, batch.len(), program.lanes);
        let pass = Pass { level: *level, program, model, data: data.test(), batch: &batch, step: None };
        team.enter(|| {
            team.each(workers, &mut logits, &|worker| worker.share.len() * program.classes, &|worker, logits| {
                worker.run(&pass, &program.prediction, logits);
            });
        });
        logits
    }
}

// An async function is compiled in the crate that awaits it, at that crate's optimisation level, so the work is in plain ones.
impl Engine for CpuEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        self.take_steps(steps)
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        Ok(self.logits(samples))
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        let mut weights = Weights::initial(self.plan.spec());
        self.model.export(&self.program, &mut weights);
        Ok(weights)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.model.import(&self.program, weights);
        self.shards.iter_mut().for_each(Shard::clear_state);
        Ok(())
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
