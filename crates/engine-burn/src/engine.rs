use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Device as Gpu, Tensor, TensorData};
use derby_dataset::Dataset;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Batch, Batches, Engine, EngineError, RunState, Step, weights_of};

use crate::net::Net;

/// This engine trains one plan on its data with Burn.
pub struct BurnEngine<'a> {
    plan: &'a Plan,
    batches: Batches<'a>,
    steps_done: usize,
    device: Device,
    gpu: Gpu,
    net: Net,
}

impl<'a> BurnEngine<'a> {
    /// Opens the browser's high-performance adapter, which `device` describes.
    ///
    /// After a lost GPU or a rejected shader, Burn may hang or return stale numbers. So `on_fault`
    /// is told at once, and must end the run.
    pub async fn new(
        plan: &'a Plan,
        data: &'a Dataset,
        mut device: Device,
        on_fault: fn(&str),
    ) -> Result<Self, EngineError> {
        let gpu = open(on_fault).await?;
        (device.engine, device.detail) = ("burn".into(), "WebGPU".into());
        let graph = plan.spec().graph();
        let net = Net::new(graph.clone(), &RunState::initial(&graph), &gpu);
        Ok(Self { plan, batches: Batches::new(plan, data), steps_done: 0, device, gpu, net })
    }

    /// Returns the net's input as `[batch, channels, rows, columns]`.
    fn images(&self, batch: Batch) -> Tensor<4> {
        let graph = self.net.graph();
        let image = graph.input().shape;
        let mut bytes = vec![0; image.size()];
        let mut values = Vec::with_capacity(batch.size() * image.size());
        for place in 0..batch.size() {
            batch.read(place, &mut bytes);
            for (channel, table) in bytes.chunks_exact(image.area()).zip(graph.pixel_values()) {
                values.extend(channel.iter().map(|&byte| table[usize::from(byte)]));
            }
        }
        Tensor::from_data(TensorData::new(values, [batch.size(), image.channels, image.rows, image.columns]), &self.gpu)
    }

    /// Returns the loss, still on the device.
    fn step(&mut self, step: &Step) -> Result<Tensor<1>, EngineError> {
        self.steps_done = step.index + 1;
        let batch = self.batches.training(step);
        let classes = self.plan.data().classes;
        // Burn's `one_hot` blocks, so the labels go up as the weights of a sum.
        let smoothing = self.net.graph().label_smoothing();
        let spread = smoothing / classes as f64;
        let [other, own] = [spread, 1.0 - smoothing + spread].map(|target| (-target / batch.size() as f64) as f32);
        let mut picks = vec![other; batch.size() * classes];
        for (place, row) in picks.chunks_exact_mut(classes).enumerate() {
            row[batch.label(place) as usize] = own;
        }
        let picks = Tensor::<2>::from_data(TensorData::new(picks, [batch.size(), classes]), &self.gpu).autodiff();
        let images = self.images(batch).autodiff();
        let loss = (log_softmax(self.net.forward(images, Some(step.index)), 1) * picks).sum();
        self.net.update(loss.backward(), step)?;
        Ok(loss.inner())
    }
}

impl Engine for BurnEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        let losses = steps.iter().map(|step| self.step(step)).collect::<Result<_, _>>()?;
        // The queue runs in order, so this one read also waits for the last update.
        read(Tensor::cat(losses, 0)).await
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        let images = self.images(self.batches.test(samples));
        read(self.net.forward(images, None)).await
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), &read_all(self.net.weights()).await?)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.set_state(&weights.into()).await
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        let mut slots = Vec::new();
        for slot in 0..self.net.graph().optimizer().slots() {
            slots.push(read_all(self.net.slot(slot)).await?);
        }
        Ok(RunState::new(self.steps_done, read_all(self.net.weights()).await?, slots))
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(self.net.graph())?;
        self.steps_done = state.step();
        self.net = Net::new(self.net.graph().clone(), state, &self.gpu);
        Ok(())
    }
}

/// Reads tensors into one list, end to end.
async fn read_all(tensors: impl Iterator<Item = Tensor<1>>) -> Result<Vec<f32>, EngineError> {
    let mut list = Vec::new();
    for tensor in tensors {
        list.extend(read(tensor).await?);
    }
    Ok(list)
}

/// Once for each worker, however many engines it builds.
pub(crate) async fn open(on_fault: fn(&str)) -> Result<Gpu, EngineError> {
    thread_local!(static OPENED: OnceCell<Gpu> = const { OnceCell::new() });
    if let Some(gpu) = OPENED.with(|opened| opened.get().cloned()) {
        return Ok(gpu);
    }
    let opened = Gpu::wgpu_options().init_with_setup_async().await;
    let (gpu, setup) =
        opened.map_err(|error| EngineError::new(format!("WebGPU did not start: {error}. Use the CPU lane.")))?;
    setup.device.set_device_lost_callback(move |_, cause| on_fault(&lost(cause)));
    setup.device.on_uncaptured_error(Arc::new(move |error| {
        on_fault(&format!("The GPU refused the work. Try a smaller net or batch, or the CPU lane. It said: {error}"));
    }));
    Ok(OPENED.with(|opened| opened.get_or_init(|| gpu).clone()))
}

pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, EngineError> {
    let data = tensor
        .into_data_async()
        .await
        .map_err(|error| EngineError::new(format!("Reading from the GPU failed. Run it again. Burn said: {error}")))?;
    Ok(data.iter().collect())
}

fn lost(cause: String) -> String {
    format!("The GPU was lost. Run it again. The browser said: {cause}")
}
