//! The engine behind each of this machine's devices, as one type.

use std::borrow::Cow;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_engine_cpu::CpuEngine;
use derby_engine_gpu::{Compiling, FreeMemory, GpuEngine};
use derby_engine_torch::{Kind, TorchEngine};
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_protocol::{Device, HostRecord};
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError, RunState, Step, check_memory};

use super::energy::EnergyMeter;
use super::setup::{self, Launched, Setup, engine_of, indices_of};
use super::usage::Meter;
use crate::host::devices::EngineKind;
use crate::host::{machine, record};

/// An open engine. Our own engines come with a meter of their device's usage.
pub(crate) enum NativeEngine<'a> {
    Cpu(Box<CpuEngine<'a>>, Meter),
    Gpu(Box<GpuEngine<'a>>, Meter),
    Torch(Box<TorchEngine<'a>>),
}

impl<'a> NativeEngine<'a> {
    /// Opens the device's engine for a plan and its data.
    pub(crate) async fn open(
        plan: &'a Plan,
        data: &'a Dataset,
        device: Device,
        setup: &Setup,
    ) -> Result<Self, EngineError> {
        Ok(match engine_of(&device)? {
            EngineKind::Cpu => {
                let meter = Meter::new(&device);
                let need = CpuEngine::memory_needed(plan, setup.threads());
                check_memory("This machine", machine::free_memory(), plan.batch_size(), need)?;
                Self::Cpu(Box::new(CpuEngine::new(plan, data, device, setup.threads())?), meter)
            }
            EngineKind::Gpu => {
                let meter = Meter::new(&device);
                let index = indices_of(&device)?[0];
                let free = FreeMemory { host: Some(machine::free_memory()), card: meter.free_card_memory() };
                let compiling = Compiling::start_within(plan, device, index, free).await?;
                Self::Gpu(Box::new(compiling.load(data).await?), meter)
            }
            EngineKind::Torch(kind) => Self::Torch(Box::new(open_torch(plan, data, device, kind, setup)?)),
        })
    }

    /// Describes each machine that the engine uses.
    pub(crate) fn hosts(&self) -> Vec<HostRecord> {
        match self {
            Self::Cpu(..) | Self::Gpu(..) => vec![record::of_device(&self.device())],
            Self::Torch(engine) => engine.hosts().into(),
        }
    }

    /// Returns a meter of all that the engine computes on, if this process can read one.
    pub(crate) fn energy_meter(&self) -> Option<EnergyMeter> {
        let device = self.device();
        match self {
            Self::Torch(engine) if device.hardware != "cpu" || engine.hosts().len() > 1 => None,
            _ => EnergyMeter::new(&device),
        }
    }

    /// Returns the joules of PyTorch's cards since the first step, if all of them tell. Their ranks measure those.
    pub(crate) async fn joules_of_ranks(&mut self) -> Option<f64> {
        let Self::Torch(engine) = self else { return None };
        engine.usage().await.ok()?.iter().map(|rank| rank.joules).sum()
    }
}

fn open_torch<'a>(
    plan: &'a Plan,
    data: &'a Dataset,
    device: Device,
    kind: Kind,
    setup: &Setup,
) -> Result<TorchEngine<'a>, EngineError> {
    if let Some(Launched { launcher, rank_device, ranks }) = &setup.launched {
        return TorchEngine::under_launcher(
            plan,
            Cow::Borrowed(data),
            device,
            &setup.python,
            rank_device.clone(),
            (launcher, *ranks),
        );
    }
    let indices = indices_of(&device)?;
    let rank_devices = indices.iter().enumerate().map(|(rank, &index)| {
        let mut rank_device = setup::rank_device(kind, index, setup.python.ve_offload);
        rank_device.local_rank = rank;
        rank_device.threads = (setup.threads().get() / indices.len()).max(1);
        rank_device
    });
    TorchEngine::on_this_host(plan, Cow::Borrowed(data), device, &setup.python, &rank_devices.collect::<Vec<_>>())
}

macro_rules! on_any {
    ($native:expr, $engine:ident => $call:expr) => {
        match $native {
            NativeEngine::Cpu($engine, _) => $call,
            NativeEngine::Gpu($engine, _) => $call,
            NativeEngine::Torch($engine) => $call,
        }
    };
}

impl Engine for NativeEngine<'_> {
    fn device(&self) -> Device {
        on_any!(self, engine => engine.device())
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        on_any!(self, engine => engine.train(steps).await)
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        on_any!(self, engine => engine.predict(samples).await)
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        on_any!(self, engine => engine.weights().await)
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        if let Self::Cpu(_, meter) | Self::Gpu(_, meter) = self {
            meter.read();
        }
        on_any!(self, engine => engine.reset(weights).await)
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        on_any!(self, engine => engine.state().await)
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        on_any!(self, engine => engine.set_state(state).await)
    }

    fn copy_weights_after(&mut self, steps: &[usize]) -> bool {
        on_any!(self, engine => engine.copy_weights_after(steps))
    }

    async fn copied_weights(&mut self) -> Result<Vec<Weights>, EngineError> {
        on_any!(self, engine => engine.copied_weights().await)
    }

    fn is_warm_at_any_size(&self) -> bool {
        on_any!(self, engine => engine.is_warm_at_any_size())
    }

    fn ranks(&self) -> Vec<Rank> {
        on_any!(self, engine => engine.ranks())
    }

    fn placement(&self) -> Vec<Placement> {
        let on_device = match self {
            Self::Torch(engine) => engine.placement(),
            Self::Cpu(..) | Self::Gpu(..) => {
                let stages = ["data", "dropout masks", "forward and backward", "loss", "optimizer", "evaluation"];
                stages.map(|stage| Placement::new(stage, self.device().id)).into()
            }
        };
        [vec![Placement::new("sample order", "cpu")], on_device, vec![Placement::new("test scores", "cpu")]].concat()
    }

    fn communication_seconds(&self) -> Option<f64> {
        on_any!(self, engine => engine.communication_seconds())
    }

    async fn usage(&mut self) -> Result<Vec<DeviceUsage>, EngineError> {
        match self {
            Self::Cpu(_, meter) | Self::Gpu(_, meter) => Ok(meter.read().into_iter().collect()),
            Self::Torch(engine) => engine.usage().await,
        }
    }
}
