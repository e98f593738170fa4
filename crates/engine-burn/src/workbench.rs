use burn::tensor::{Device as Gpu, Tensor, TensorData};
use derby_lab::{Work, Workbench};
use derby_protocol::cue::Timing;
use derby_training::EngineError;
use web_time::Instant;

use crate::engine::{open, read};

/// Within WebGPU's default limit for a binding.
const LARGEST: usize = 5792;

/// This runs the device lab on Burn's tensors.
pub struct BurnWorkbench {
    gpu: Gpu,
    on_host: Vec<TensorData>,
    on_device: Vec<Tensor<2>>,
    product: Option<Tensor<2>>,
    fetched: Vec<f32>,
}

impl BurnWorkbench {
    /// Opens the GPU. `on_fault` is as for [`BurnEngine::new`](crate::BurnEngine::new).
    pub async fn open(on_fault: fn(&str)) -> Result<Self, EngineError> {
        let (on_host, on_device, product, fetched) = Default::default();
        Ok(Self { gpu: open(on_fault).await?, on_host, on_device, product, fetched })
    }

    fn send(&self, matrix: usize) -> Tensor<2> {
        Tensor::from_data(self.on_host[matrix].clone(), &self.gpu)
    }
}

/// The queue runs in order, so reading one number waits for all before it.
async fn wait(tensor: Tensor<2>) -> Result<(), EngineError> {
    read(tensor.slice([0..1, 0..1])).await.map(drop)
}

impl Workbench for BurnWorkbench {
    fn largest(&self) -> usize {
        LARGEST
    }

    fn is_host(&self) -> bool {
        false
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        (self.product, self.on_device) = (None, Vec::new());
        let shaped = |values: Vec<f32>| {
            let rows = values.len() / side;
            TensorData::new(values, [rows, side])
        };
        self.on_host = matrices.map(shaped).into();
        self.on_device = vec![self.send(0), self.send(1)];
        wait(self.on_device[1].clone()).await
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let began = Instant::now();
        self.product = None;
        for _ in 0..repeats {
            match work {
                Work::Send => wait(self.send(0)).await?,
                Work::Fetch => self.fetched = read(self.on_device[0].clone()).await?,
                Work::Multiply => self.product = Some(self.on_device[0].clone().matmul(self.on_device[1].clone())),
                Work::RoundTrip => self.fetched = read(self.send(0).matmul(self.send(1))).await?,
            }
        }
        if let Some(product) = self.product.clone() {
            wait(product).await?;
        }
        Ok(Some(began.elapsed().as_secs_f64()))
    }

    async fn time_stages(&mut self) -> Result<Timing, EngineError> {
        self.product = None;
        let began = Instant::now();
        let [left, right] = [self.send(0), self.send(1)];
        wait(right.clone()).await?;
        let sent = began.elapsed().as_secs_f64();
        let product = left.matmul(right);
        wait(product.clone()).await?;
        let multiplied = began.elapsed().as_secs_f64();
        self.fetched = read(product).await?;
        Ok(Timing::new(sent, multiplied - sent, began.elapsed().as_secs_f64() - multiplied))
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        match self.product.take() {
            Some(product) => read(product).await,
            None => Ok(std::mem::take(&mut self.fetched)),
        }
    }
}
