use std::ops::Range;

use derby_dataset::Dataset;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError, Step, Trial};

use crate::adapter::{self, Gpu};
use crate::control::Slice;
use crate::layout::{DEFAULT_BINDING_BYTES, Layout};
use crate::machine::Machine;

/// The GPU engine, built for one plan and its data.
pub struct GpuEngine<'a> {
    plan: &'a Plan,
    device: Device,
    machine: Machine<'a>,
}

impl<'a> GpuEngine<'a> {
    /// Opens the adapter at `index` of `adapters`, or in a browser its high-performance one, which `device` describes.
    ///
    /// An adapter that fails a [`Trial`] is refused.
    pub async fn new(plan: &'a Plan, data: &'a Dataset, device: Device, index: usize) -> Result<Self, EngineError> {
        let (layout, trial) = (Layout::new(plan), Trial::default());
        let gpu = Gpu::open(index, layout.largest_bytes()).await?;
        let mut tried =
            GpuEngine::on(&gpu, &trial.plan, &trial.data, Layout::new(&trial.plan), DEFAULT_BINDING_BYTES).await?;
        trial.verify(&mut tried).await?;
        Ok(Self { device: adapter::named(device), ..Self::on(&gpu, plan, data, layout, DEFAULT_BINDING_BYTES).await? })
    }

    async fn on(
        gpu: &Gpu,
        plan: &'a Plan,
        data: &'a Dataset,
        layout: Layout,
        data_bytes: usize,
    ) -> Result<Self, EngineError> {
        let machine = Machine::new(plan, data, gpu, layout, data_bytes).await?;
        let mut engine = Self { plan, device: Device::default(), machine };
        engine.reset(&Weights::initial(plan.spec())).await?;
        Ok(engine)
    }
}

impl Engine for GpuEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        let quads = self.machine.layout.training_quads;
        let slices: Vec<_> = steps.iter().flat_map(|&step| cut(0..step.samples.len(), quads, Some(step))).collect();
        let (results, mut losses, mut loss) = (self.machine.run(&slices).await?, Vec::new(), 0.0);
        for (slice, share) in slices.iter().zip(results.into_iter().step_by(4)) {
            loss += share;
            if slice.ends_a_step() {
                losses.push(std::mem::take(&mut loss));
            }
        }
        Ok(losses)
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        let (classes, slices) =
            (self.plan.data().classes, cut(samples, self.machine.layout.quads, None).collect::<Vec<_>>());
        let (results, mut logits, mut start) = (self.machine.run(&slices).await?, Vec::new(), 0);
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
        let mut weights = Weights::initial(self.plan.spec());
        self.machine.layout.unpack(&self.machine.parameters().await?, &mut weights);
        Ok(weights)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.machine.set_parameters(&self.machine.layout.pack(weights)).await
    }

    fn is_warm_at_any_size(&self) -> bool {
        true
    }
}

fn cut(whole: Range<usize>, quads: usize, step: Option<Step<'_>>) -> impl Iterator<Item = Slice<'_>> {
    whole.clone().step_by(4 * quads).map(move |first| Slice { part: first..whole.end.min(first + 4 * quads), step })
}
