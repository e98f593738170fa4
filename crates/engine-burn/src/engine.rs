use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Device as Gpu, Tensor, TensorData};
use derby_dataset::{Dataset, Samples};
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError, Step};

use crate::net::Net;

/// The Burn engine, built for one plan and its data.
pub struct BurnEngine<'a> {
    plan: &'a Plan,
    data: &'a Dataset,
    device: Device,
    gpu: Gpu,
    net: Net<'a>,
    pixel_values: [f32; 256],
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
        let net = Net::new(plan.spec(), &Weights::initial(plan.spec()), &gpu);
        Ok(Self { plan, data, device, gpu, net, pixel_values: plan.spec().pixel_values() })
    }

    /// `[batch, 1, 28, 28]`
    fn images(&self, from: &Samples, samples: impl ExactSizeIterator<Item = usize>) -> Tensor<4> {
        let shape = [samples.len(), 1, 28, 28];
        let values = samples.flat_map(|sample| from.images()[sample].map(|byte| self.pixel_values[usize::from(byte)]));
        Tensor::from_data(TensorData::new(values.collect(), shape), &self.gpu)
    }

    /// Returns the loss, still on the device.
    fn step(&mut self, step: &Step) -> Result<Tensor<1>, EngineError> {
        let (train, classes, batch) = (self.data.train(), self.plan.data().classes, step.samples.len());
        let samples = step.samples.iter().map(|&sample| sample as usize);
        // Burn's `one_hot` blocks, so the labels go up as the weights of a sum.
        let mut picks = vec![0.0; batch * classes];
        for (row, sample) in picks.chunks_exact_mut(classes).zip(samples.clone()) {
            row[usize::from(train.labels()[sample])] = -1.0 / batch as f32;
        }
        let picks = Tensor::<2>::from_data(TensorData::new(picks, [batch, classes]), &self.gpu).autodiff();
        let images = self.images(train, samples).autodiff();
        let loss = (log_softmax(self.net.forward(images, Some(step.index))?, 1) * picks).sum();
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
        let images = self.images(self.data.test(), samples);
        read(self.net.forward(images, None)?).await
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        let mut weights = Weights::initial(self.plan.spec());
        for (layer, slot, tensor) in self.net.tensors() {
            weights.values_mut(layer, slot).copy_from_slice(&read(tensor).await?);
        }
        Ok(weights)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.net = Net::new(self.plan.spec(), weights, &self.gpu);
        Ok(())
    }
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
