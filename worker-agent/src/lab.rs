//! An experiment of the device lab, on one of this machine's devices.

use derby_engine_cpu::CpuWorkbench;
use derby_engine_gpu::GpuWorkbench;
use derby_engine_torch::TorchWorkbench;
use derby_lab::Workbench;
use derby_protocol::lab::Experiment;
use derby_protocol::{Device, DeviceId, Event, EventKind};
use derby_training::EngineError;

use crate::devices::{self, Family};
use crate::engines::{self, NativeEngine, Setup};

/// `emit` gets every event. Returns the closing one.
pub(crate) fn measure(experiment: &Experiment, device: &Device, setup: &Setup, emit: impl FnMut(Event)) -> EventKind {
    let indices = DeviceId::parse(&device.id).ok().and_then(|id| id.indices).unwrap_or_else(|| vec![0]);
    let (family, threads) = (Family::of(&device.id), setup.threads.unwrap_or_else(devices::default_threads));
    match (family, family.and_then(Family::torch)) {
        (_, Some(kind)) => on(experiment, device, setup, emit, async || {
            if indices.len() > 1 || setup.launched.is_some() {
                return Err(EngineError::new("Products and copies are measured on one device. Choose a single one."));
            }
            let mut seat = engines::seat(kind, indices[0], setup.python.ve_offload);
            seat.threads = threads.get();
            TorchWorkbench::open(&setup.python, &seat)
        }),
        (Some(Family::Gpu), _) => {
            on(experiment, device, setup, emit, async || GpuWorkbench::open(device, indices[0]).await)
        }
        _ => {
            let device = derby_engine_cpu::CpuEngine::describe(device.clone(), threads);
            on(experiment, &device, setup, emit, async || Ok(CpuWorkbench::new(threads)))
        }
    }
}

fn on<B: Workbench>(
    experiment: &Experiment,
    device: &Device,
    setup: &Setup,
    emit: impl FnMut(Event),
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
) -> EventKind {
    pollster::block_on(derby_lab::measure(
        experiment,
        device.clone(),
        open,
        async |plan, data| {
            derby_lab::images_per_second(plan, NativeEngine::open(plan, data, device.clone(), setup).await?).await
        },
        emit,
    ))
}
