//! The engine behind each of this machine's devices, as one type.

use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_engine_cpu::CpuEngine;
use derby_engine_gpu::{Compiling, GpuEngine};
use derby_engine_torch::{Kind, Python, Seat, TorchEngine, VeOffload};
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_protocol::{Device, DeviceId};
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError, Step};
use serde::{Deserialize, Serialize};

use crate::devices::{self, Family};
use crate::launch::Launched;
use crate::machine;
use crate::usage::Meter;

/// What an engine needs beside its device.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub python: Python,
    /// For all ranks together. `None` is [`devices::default_threads`].
    pub threads: Option<NonZeroUsize>,
    pub launched: Option<Launched>,
}

impl Setup {
    pub(crate) fn new(python: Python) -> Self {
        Self { python, threads: None, launched: None }
    }
}

pub(crate) enum NativeEngine<'a> {
    Cpu(Box<CpuEngine<'a>>, Meter),
    Gpu(Box<GpuEngine<'a>>, Meter),
    Torch(Box<TorchEngine<'a>>),
}

pub(crate) fn seat(kind: Kind, index: usize, ve_offload: VeOffload) -> Seat {
    let mut seat = Seat::new(kind, index);
    (seat.host, seat.host_id, seat.ve_offload) = (machine::name(), machine::id(), ve_offload);
    seat
}

impl<'a> NativeEngine<'a> {
    pub(crate) async fn open(
        plan: &'a Plan,
        data: &'a Dataset,
        device: Device,
        setup: &Setup,
    ) -> Result<Self, EngineError> {
        let indices = DeviceId::parse(&device.id).ok().and_then(|id| id.indices).unwrap_or_else(|| vec![0]);
        let (family, threads) = (Family::of(&device.id), setup.threads.unwrap_or_else(devices::default_threads));
        let Some(kind) = family.and_then(Family::torch) else {
            let meter = Meter::new(&device);
            return Ok(match family {
                Some(Family::Gpu) => {
                    Self::Gpu(Box::new(Compiling::start(plan, device, indices[0]).await?.load(data).await?), meter)
                }
                _ => Self::Cpu(Box::new(CpuEngine::new(plan, data, device, threads)?), meter),
            });
        };
        let engine = match &setup.launched {
            Some(Launched { launcher, seat, ranks }) => {
                TorchEngine::launched(plan, data, device, &setup.python, seat.clone(), (launcher, *ranks))
            }
            None => {
                let seats = indices.iter().enumerate().map(|(rank, &index)| {
                    let mut seat = seat(kind, index, setup.python.ve_offload);
                    (seat.local_rank, seat.threads) = (rank, (threads.get() / indices.len()).max(1));
                    seat
                });
                TorchEngine::new(plan, data, device, &setup.python, &seats.collect::<Vec<_>>())
            }
        };
        Ok(Self::Torch(Box::new(engine?)))
    }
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

    fn is_warm_at_any_size(&self) -> bool {
        on_any!(self, engine => engine.is_warm_at_any_size())
    }

    fn ranks(&self) -> Vec<Rank> {
        on_any!(self, engine => engine.ranks())
    }

    fn placement(&self) -> Vec<Placement> {
        let on_device = match self {
            Self::Torch(engine) => engine.placement(),
            _ => {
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
