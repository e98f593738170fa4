use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_graph::Graph;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Batch, Batches, Engine, EngineError, RunState, Step, check_memory, weights_of};
use fearless_simd::{Level, dispatch};

use crate::kernels::lanes;
use crate::method::Method;
use crate::threads::Threads;
use crate::{channels_last, tiled};

/// While the weights are read or replaced, the loop and the engine hold this many more copies of them.
const WEIGHT_COPIES: u64 = 3;

/// A 32-bit program, such as one in a browser, cannot allocate more than this at once.
const MOST_BYTES: u64 = isize::MAX as u64;

/// This engine trains one plan on its data with the CPU.
pub struct CpuEngine<'a> {
    plan: &'a Plan,
    graph: Graph,
    batches: Batches<'a>,
    steps_done: usize,
    device: Device,
    trainer: Trainer,
}

pub(crate) enum Trainer {
    Tiled(Box<tiled::Trainer>),
    ChannelsLast(Box<channels_last::Trainer>),
}

macro_rules! on_either {
    ($either:expr, $trainer:ident => $call:expr) => {
        match $either {
            Trainer::Tiled($trainer) => $call,
            Trainer::ChannelsLast($trainer) => $call,
        }
    };
}

impl Trainer {
    pub(crate) fn new(
        method: Method,
        level: Level,
        graph: &Graph,
        batch_size: usize,
        threads: usize,
    ) -> Result<Self, EngineError> {
        Ok(match method {
            Method::Tiled => Self::Tiled(Box::new(tiled::Trainer::new(level, graph, batch_size, threads)?)),
            Method::ChannelsLast => {
                Self::ChannelsLast(Box::new(channels_last::Trainer::new(level, graph, batch_size, threads)?))
            }
        })
    }

    pub(crate) fn take_steps(&mut self, graph: &Graph, batches: Batches, steps: &[Step]) -> Vec<f32> {
        on_either!(self, trainer => trainer.take_steps(graph, batches, steps))
    }

    pub(crate) fn logits(&mut self, batch: Batch) -> Vec<f32> {
        on_either!(self, trainer => trainer.logits(batch))
    }

    pub(crate) fn weights(&self, graph: &Graph) -> Vec<f32> {
        let mut list = vec![0.0; graph.weight_count()];
        on_either!(self, trainer => trainer.read_weights(&mut list));
        list
    }

    pub(crate) fn state(&self, graph: &Graph, steps_done: usize) -> RunState {
        let read_slot = |slot| {
            let mut list = vec![0.0; graph.weight_count()];
            on_either!(self, trainer => trainer.read_slot(slot, &mut list));
            list
        };
        RunState::new(steps_done, self.weights(graph), (0..graph.optimizer().slots()).map(read_slot).collect())
    }

    pub(crate) fn write_state(&mut self, state: &RunState) {
        on_either!(self, trainer => trainer.write_state(state));
    }
}

impl<'a> CpuEngine<'a> {
    /// Builds the engine. It uses at most `threads`: fewer when a batch is too little work to share. `device` names the hardware.
    pub fn new(plan: &'a Plan, data: &'a Dataset, device: Device, threads: NonZeroUsize) -> Result<Self, EngineError> {
        Self::check_memory(plan, threads)?;
        let (method, threads) = Method::with_threads(plan, dispatch!(Level::new(), simd => lanes(simd)), threads);
        Self::with(method, Level::new(), plan, data, device, threads)
    }

    pub(crate) fn check_memory(plan: &Plan, threads: NonZeroUsize) -> Result<(), EngineError> {
        check_memory("This lane", MOST_BYTES, plan.batch_size(), Self::memory_needed(plan, threads))
    }

    /// Returns a function from a batch size to about the bytes that training needs, beside the data.
    #[doc(hidden)]
    pub fn memory_needed(plan: &Plan, threads: NonZeroUsize) -> impl Fn(usize) -> u64 + use<> {
        let graph = plan.spec().graph();
        let lanes = dispatch!(Level::new(), simd => lanes(simd));
        let (method, threads) = Method::with_threads(plan, lanes, threads);
        let own: Box<dyn Fn(usize) -> u64> = match method {
            Method::Tiled => Box::new(tiled::Trainer::memory_needed(&graph, lanes, threads)),
            Method::ChannelsLast => Box::new(channels_last::Trainer::memory_needed(&graph, lanes, threads)),
        };
        let copies = WEIGHT_COPIES * 4 * graph.weight_count() as u64;
        move |batch_size| own(batch_size).saturating_add(copies)
    }

    /// Fills in what this engine knows about a device.
    pub fn describe(mut device: Device, threads: NonZeroUsize) -> Device {
        device.engine = "derby-cpu".into();
        let noun = if cfg!(target_arch = "wasm32") { "worker" } else { "thread" };
        device.detail = match threads.get() {
            1 => format!("{}, 1 {noun}", instruction_set(Level::new())),
            threads => format!("{}, {threads} {noun}s", instruction_set(Level::new())),
        };
        device
    }

    pub(crate) fn with(
        method: Method,
        level: Level,
        plan: &'a Plan,
        data: &'a Dataset,
        device: Device,
        threads: usize,
    ) -> Result<Self, EngineError> {
        let graph = plan.spec().graph();
        let trainer = Trainer::new(method, level, &graph, plan.batch_size(), threads)?;
        let threads =
            NonZeroUsize::new(on_either!(&trainer, trainer => trainer.threads())).unwrap_or(NonZeroUsize::MIN);
        let mut device = Self::describe(device, threads);
        let at_once = Threads::at_once(threads.get());
        if at_once < threads.get() {
            device.detail += &format!(" ({at_once} at a time)");
        }
        Ok(Self { plan, graph, batches: Batches::new(plan, data), steps_done: 0, device, trainer })
    }

    fn take_steps(&mut self, steps: &[Step<'_>]) -> Vec<f32> {
        self.steps_done = steps.last().map_or(self.steps_done, |last| last.index + 1);
        self.trainer.take_steps(&self.graph, self.batches, steps)
    }

    fn write_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(&self.graph)?;
        self.steps_done = state.step();
        self.trainer.write_state(state);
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
        Ok(self.trainer.logits(self.batches.test(samples)))
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), &self.trainer.weights(&self.graph))
    }

    fn copy_weights_after(&mut self, steps: &[usize]) -> bool {
        match &mut self.trainer {
            Trainer::Tiled(trainer) => trainer.copy_weights_after(steps),
            Trainer::ChannelsLast(_) => false,
        }
    }

    async fn copied_weights(&mut self) -> Result<Vec<Weights>, EngineError> {
        let Trainer::Tiled(trainer) = &mut self.trainer else { return Ok(Vec::new()) };
        let copies = trainer.copied_weights(self.graph.weight_count());
        copies.iter().map(|values| weights_of(self.plan.spec(), values)).collect()
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.write_state(&weights.into())
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        Ok(self.trainer.state(&self.graph, self.steps_done))
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        self.write_state(state)
    }
}

fn instruction_set(level: Level) -> &'static str {
    match (dispatch!(level, simd => lanes(simd)), std::env::consts::ARCH) {
        (16, _) => "AVX-512",
        (8, _) => "AVX2",
        (_, "x86_64") => "SSE",
        (_, "aarch64") => "NEON",
        _ if cfg!(target_feature = "relaxed-simd") => "wasm relaxed SIMD",
        _ if cfg!(target_feature = "simd128") => "wasm SIMD128",
        _ => "no SIMD",
    }
}
