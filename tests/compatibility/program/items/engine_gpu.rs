//! The public items of `derby_engine_gpu`.

use derby_dataset::Dataset;
use derby_engine_gpu::{Compiling, GpuEngine, GpuWorkbench};
use derby_lab::Workbench;
use derby_protocol::Device;
use derby_spec::Plan;
use derby_training::{Engine, EngineError};

functions!(derby_engine_gpu {
    async fn adapters() -> Vec<Device>;
});

implements!(Compiling<'_>: Send, Sync, Unpin);
functions!(Compiling {
    async fn start<'a>(plan: &'a Plan, device: Device, index: usize) -> Result<Compiling<'a>, EngineError>;
    async fn load<'a>(this: Compiling<'a>, data: &'a Dataset) -> Result<GpuEngine<'a>, EngineError>;
});

implements!(GpuEngine<'_>: Send, Sync, Unpin, Engine);

implements!(GpuWorkbench: Send, Sync, Unpin, Workbench);
functions!(GpuWorkbench {
    async fn open(device: &Device, index: usize) -> Result<GpuWorkbench, EngineError>;
});
