//! The public items of `derby_engine_cpu`.

use std::num::NonZeroUsize;

use derby_dataset::{Dataset, Samples};
use derby_engine_cpu::{CpuEngine, CpuWorkbench, Predictor};
use derby_lab::Workbench;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError};

use crate::checks::AutoTraits;

implements!(CpuEngine<'_>: Send, Sync, Unpin, Engine);
functions!(CpuEngine {
    fn new<'a>(
        plan: &'a Plan, data: &'a Dataset, device: Device, threads: NonZeroUsize,
    ) -> Result<CpuEngine<'a>, EngineError>;
    fn describe(device: Device, threads: NonZeroUsize) -> Device;
});

implements!(Predictor: AutoTraits);
functions!(Predictor {
    fn new(plan: &Plan, weights: &Weights) -> Result<Predictor, EngineError>;
    fn logits(this: &mut Predictor, data: &Samples) -> Vec<f32>;
    fn trace(this: &mut Predictor, image: &[u8; 784]) -> Vec<Vec<f32>>;
});

implements!(CpuWorkbench: Send, Sync, Unpin, Workbench);
functions!(CpuWorkbench {
    fn new(threads: NonZeroUsize) -> CpuWorkbench;
});
