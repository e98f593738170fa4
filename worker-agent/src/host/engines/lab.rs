//! An experiment of the device lab, on one of this machine's devices.

use derby_engine_cpu::CpuWorkbench;
use derby_engine_gpu::GpuWorkbench;
use derby_engine_torch::TorchWorkbench;
use derby_lab::Workbench;
use derby_protocol::lab::Experiment;
use derby_protocol::{Device, Event, EventKind};
use derby_training::EngineError;

use super::native::NativeEngine;
use super::setup::{self, Setup, engine_of, indices_of};
use crate::host::devices::EngineKind;
use crate::host::record;

/// Runs an experiment, hands every event to `emit`, and returns the closing one.
pub(crate) fn measure(
    experiment: &Experiment,
    device: &Device,
    setup: &Setup,
    mut emit: impl FnMut(Event),
) -> EventKind {
    let threads = setup.threads();
    match engine_of(device) {
        Ok(EngineKind::Cpu) => {
            let device = derby_engine_cpu::CpuEngine::describe(device.clone(), threads);
            on(experiment, &device, setup, emit, async || Ok(CpuWorkbench::new(threads)))
        }
        Ok(EngineKind::Gpu) => {
            on(experiment, device, setup, emit, async || GpuWorkbench::open(device, indices_of(device)?[0]).await)
        }
        Ok(EngineKind::Torch(kind)) => on(experiment, device, setup, emit, async || {
            let indices = indices_of(device)?;
            if indices.len() > 1 || setup.launched.is_some() {
                return Err(EngineError::new("Products and copies are measured on one device. Choose a single one."));
            }
            let mut rank_device = setup::rank_device(kind, indices[0], setup.python.ve_offload);
            rank_device.threads = threads.get();
            TorchWorkbench::open(&setup.python, &rank_device)
        }),
        Err(error) => {
            let closing = EventKind::failed(error.to_string());
            emit(Event::new(0, closing.clone()));
            closing
        }
    }
}

fn on<B: Workbench>(
    experiment: &Experiment,
    device: &Device,
    setup: &Setup,
    mut emit: impl FnMut(Event),
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
) -> EventKind {
    pollster::block_on(derby_lab::measure(
        experiment,
        device.clone(),
        open,
        async |plan, data| {
            derby_lab::images_per_second(plan, NativeEngine::open(plan, data, device.clone(), setup).await?).await
        },
        |mut event: Event| {
            if let EventKind::Started(started) = &mut event.kind {
                record::complete(started, vec![record::of_device(&started.device)]);
            }
            emit(event);
        },
    ))
}
