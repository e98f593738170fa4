//! An experiment of the device lab, on one of this machine's devices.

use std::cell::RefCell;

use derby_dataset::Dataset;
use derby_engine_cpu::CpuWorkbench;
use derby_engine_gpu::GpuWorkbench;
use derby_engine_torch::TorchWorkbench;
use derby_lab::Workbench;
use derby_protocol::cue::Cue;
use derby_protocol::lab::{Experiment, Rounds, Topic};
use derby_protocol::{Device, Event, EventKind, HostRecord};
use derby_spec::{Plan, Spec};
use derby_training::EngineError;
use serde_json::json;

use super::native::NativeEngine;
use super::setup::{self, Setup, engine_of, indices_of};
use crate::host::devices::EngineKind;
use crate::host::error::BadInput;
use crate::host::record;

/// A made-up set needs no more images than ImageNet has, and their order takes memory.
const MOST_IMAGES: u32 = 1_300_000;

/// Runs an experiment, hands every event to `emit`, and returns the closing one. `next_cue` waits for a split's.
pub(crate) fn measure(
    experiment: &Experiment,
    device: &Device,
    setup: &Setup,
    next_cue: impl Fn() -> Option<Cue>,
    mut emit: impl FnMut(Event),
) -> EventKind {
    if experiment.topic == Topic::Synthetic {
        return match synthetic_plan(experiment) {
            Ok((plan, rounds)) => {
                let data = Dataset::synthetic(&plan);
                let open = async || NativeEngine::open(&plan, &data, device.clone(), setup).await;
                time_rounds(&plan, &rounds, open, emit)
            }
            Err(error) => fail(&error.0, &mut emit),
        };
    }
    let threads = setup.threads();
    match engine_of(device) {
        Ok(EngineKind::Cpu) => {
            let device = derby_engine_cpu::CpuEngine::describe(device.clone(), threads);
            on(experiment, &device, setup, next_cue, emit, async || Ok(CpuWorkbench::new(threads)))
        }
        Ok(EngineKind::Gpu) => on(experiment, device, setup, next_cue, emit, async || {
            GpuWorkbench::open(device, indices_of(device)?[0]).await
        }),
        Ok(EngineKind::Torch(kind)) => on(experiment, device, setup, next_cue, emit, async || {
            let indices = indices_of(device)?;
            if indices.len() > 1 || setup.launched.is_some() {
                return Err(EngineError::new("Products and copies are measured on one device. Choose a single one."));
            }
            let mut rank_device = setup::rank_device(kind, indices[0], setup.python.ve_offload);
            rank_device.threads = threads.get();
            TorchWorkbench::open_at(&setup.python, &rank_device, device.precision())
        }),
        Err(error) => fail(&error.to_string(), &mut emit),
    }
}

/// Returns what an experiment of [`Topic::Synthetic`] trains, and its rounds.
pub(crate) fn synthetic_plan(experiment: &Experiment) -> Result<(Plan, Rounds), BadInput> {
    let rounds = experiment.rounds.filter(|rounds| rounds.count > 0 && rounds.batches != Some(0));
    let rounds = rounds.ok_or_else(|| BadInput("the experiment needs `rounds`, each of a batch or more".into()))?;
    let spec = Spec::read(json!(experiment.spec).to_string()).map_err(|error| BadInput(error.to_string()))?;
    let plan = derby_lab::timing_plan(&spec, rounds.batch_size.max(1), rounds.images.clamp(1, MOST_IMAGES) as usize)
        .map_err(|error| BadInput(format!("with a batch of {}: {error}", rounds.batch_size)))?;
    Ok((plan, rounds))
}

/// Times the engine that `open` gives, round by round, and returns the closing event.
pub(crate) fn time_rounds<'a>(
    plan: &Plan,
    rounds: &Rounds,
    open: impl AsyncFnOnce() -> Result<NativeEngine<'a>, EngineError>,
    emit: impl FnMut(Event),
) -> EventKind {
    let hosts = RefCell::default();
    let open = async || open().await.inspect(|engine| _ = hosts.replace(engine.hosts()));
    pollster::block_on(derby_lab::time_rounds(plan, rounds, open, described(Some(plan.spec()), |_| hosts.take(), emit)))
}

/// Gives a `started` event the records of its device's machines, and says which net is timed, on its way to `emit`.
fn described(
    spec: Option<&Spec>,
    hosts: impl Fn(&Device) -> Vec<HostRecord>,
    mut emit: impl FnMut(Event),
) -> impl FnMut(Event) {
    move |mut event| {
        if let EventKind::Started(started) = &mut event.kind {
            if let Some(spec) = spec {
                started.parameters = spec.parameters();
                started.spec_digest = spec.digest();
            }
            record::complete(started, hosts(&started.device));
        }
        emit(event);
    }
}

fn fail(message: &str, emit: &mut impl FnMut(Event)) -> EventKind {
    let closing = EventKind::failed(message);
    emit(Event::new(0, closing.clone()));
    closing
}

fn on<B: Workbench>(
    experiment: &Experiment,
    device: &Device,
    setup: &Setup,
    next_cue: impl Fn() -> Option<Cue>,
    emit: impl FnMut(Event),
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
) -> EventKind {
    let spec = experiment.spec.as_ref().and_then(|spec| Spec::read(spec.to_string()).ok());
    pollster::block_on(derby_lab::measure_with_cues(
        experiment,
        device.clone(),
        open,
        async |plan, data| {
            derby_lab::images_per_second(plan, NativeEngine::open(plan, data, device.clone(), setup).await?).await
        },
        async || next_cue(),
        described(spec.as_ref(), |device| vec![record::of_device(device)], emit),
    ))
}
