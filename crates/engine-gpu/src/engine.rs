use std::ops::Range;

use derby_dataset::Dataset;
use derby_graph::Graph;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Batches, Engine, EngineError, RunState, Step, Trial, weights_of};

use crate::adapter::{self, Adapter};
use crate::control::Slice;
use crate::executor::Executor;
use crate::layout::{DEFAULT_BINDING_BYTES, Layout};
use crate::memory::{self, FreeMemory};
use crate::tiling::Style;

/// This is an open adapter that is compiling a plan's kernels. In a browser that goes on while the caller decodes the data.
pub struct Compiling<'a> {
    plan: &'a Plan,
    device: Device,
    executor: Executor,
    trial: (Trial, Executor),
}

impl<'a> Compiling<'a> {
    /// Opens the adapter at `index` of `adapters`, or in a browser its high-performance one, which `device` describes.
    ///
    /// With `DERBY_GPU_STYLE=shared`, a software GPU runs the kernels of a real one.
    pub async fn start(plan: &'a Plan, device: Device, index: usize) -> Result<Self, EngineError> {
        Self::start_within(plan, device, index, FreeMemory::default()).await
    }

    /// Does the same, but refuses a run that needs more memory than is free.
    #[doc(hidden)]
    pub async fn start_within(
        plan: &'a Plan,
        device: Device,
        index: usize,
        free: FreeMemory,
    ) -> Result<Self, EngineError> {
        let style = Style::of(&device);
        Self::with_buffers(plan, device, Adapter::find(index, style).await?, free, DEFAULT_BINDING_BYTES).await
    }

    /// Keeps each buffer within `bytes`, unless one tensor needs more.
    pub(crate) async fn with_buffers(
        plan: &'a Plan,
        device: Device,
        adapter: Adapter,
        free: FreeMemory,
        bytes: u64,
    ) -> Result<Self, EngineError> {
        let graph = plan.spec().graph();
        memory::check(plan, &graph, bytes, adapter.capacity(), free)?;
        let layout = Layout::new(plan, &graph, plan.batch_size(), bytes);
        let gpu = adapter.open(layout.largest_bytes()).await?;

        let trial = Trial::default();
        let trial_graph = trial.plan.spec().graph();
        let trial_layout = Layout::new(&trial.plan, &trial_graph, trial.plan.batch_size(), DEFAULT_BINDING_BYTES);
        let tried = Executor::new(&trial_graph, &gpu, trial_layout)?;

        let executor = Executor::new(&graph, &gpu, layout)?;
        let mut device = adapter::named(device);
        // It may have been updated since the device was listed.
        device.driver = adapter.driver();
        Ok(Self { plan, device, executor, trial: (trial, tried) })
    }

    /// Sends the data, and returns the engine. Refuses an adapter that fails a [`Trial`].
    pub async fn load(self, data: &'a Dataset) -> Result<GpuEngine<'a>, EngineError> {
        let Self { plan, device, executor, trial: (trial, tried) } = self;
        trial.verify(&mut GpuEngine::on(tried, &trial.plan, &trial.data, Device::default()).await?).await?;
        GpuEngine::on(executor, plan, data, device).await
    }
}

/// This engine trains one plan on its data with a GPU. [`Compiling`] builds it.
pub struct GpuEngine<'a> {
    plan: &'a Plan,
    graph: Graph,
    batches: Batches<'a>,
    steps_done: usize,
    device: Device,
    pub(crate) executor: Executor,
}

impl<'a> GpuEngine<'a> {
    async fn on(executor: Executor, plan: &'a Plan, data: &'a Dataset, device: Device) -> Result<Self, EngineError> {
        let batches = Batches::new(plan, data);
        executor.load(batches);
        let mut engine = Self { plan, graph: plan.spec().graph(), batches, steps_done: 0, device, executor };
        engine.set_state(&RunState::initial(&engine.graph)).await?;
        Ok(engine)
    }
}

impl Engine for GpuEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        self.steps_done = steps.last().map_or(self.steps_done, |last| last.index + 1);
        let quads = self.executor.layout.training_quads;
        let slices: Vec<_> = steps.iter().flat_map(|&step| cut(0..step.samples.len(), quads, Some(step))).collect();
        let (results, mut losses, mut loss) = (self.executor.run(self.batches, &slices).await?, Vec::new(), 0.0);
        let layout = &self.executor.layout;
        for (slice, shares) in slices.iter().zip(results.chunks(4 * layout.loss_shares(quads))) {
            let shares = shares.iter().step_by(4).take(layout.loss_shares(slice.quads()));
            loss += shares.copied().map(f64::from).sum::<f64>();
            if slice.ends_a_step() {
                losses.push(std::mem::take(&mut loss) as f32);
            }
        }
        Ok(losses)
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        let (classes, slices) =
            (self.plan.data().classes, cut(samples, self.executor.layout.quads, None).collect::<Vec<_>>());
        let (results, mut logits, mut start) = (self.executor.run(self.batches, &slices).await?, Vec::new(), 0);
        for slice in &slices {
            let (width, own) = (4 * slice.quads(), &results[start..]);
            logits.extend(
                (0..slice.part.len()).flat_map(|sample| (0..classes).map(move |class| own[class * width + sample])),
            );
            start += classes * width;
        }
        Ok(logits)
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), &self.executor.weights(self.graph.weight_count()).await?)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.set_state(&weights.into()).await
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        let length = self.graph.weight_count();
        let mut slots = Vec::new();
        for slot in 0..self.graph.optimizer().slots() {
            slots.push(self.executor.slot(slot, length).await?);
        }
        Ok(RunState::new(self.steps_done, self.executor.weights(length).await?, slots))
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(&self.graph)?;
        self.steps_done = state.step();
        self.executor.set_state(state).await
    }

    fn copy_weights_after(&mut self, steps: &[usize]) -> bool {
        self.executor.copy_weights_after(steps)
    }

    async fn copied_weights(&mut self) -> Result<Vec<Weights>, EngineError> {
        let copies = self.executor.copied_weights(self.graph.weight_count()).await?;
        copies.iter().map(|values| weights_of(self.plan.spec(), values)).collect()
    }

    fn is_warm_at_any_size(&self) -> bool {
        true
    }
}

fn cut(whole: Range<usize>, quads: usize, step: Option<Step<'_>>) -> impl Iterator<Item = Slice<'_>> {
    whole.clone().step_by(4 * quads).map(move |first| Slice { part: first..whole.end.min(first + 4 * quads), step })
}
