//! What it takes to open an engine on a device.

use std::num::NonZeroUsize;

use derby_engine_torch::{Kind, Python, RankDevice, VeOffload};
use derby_protocol::{Device, DeviceId};
use derby_ranks::Launcher;
use derby_training::EngineError;
use serde::{Deserialize, Serialize};

use crate::host::devices::{DeviceKind, EngineKind};
use crate::host::{machine, record};

/// What an engine needs beside its device.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub python: Python,
    /// The CPU threads of all ranks together. `None` means [`machine::default_threads`].
    pub threads: Option<NonZeroUsize>,
    pub launched: Option<Launched>,
}

impl Setup {
    pub(crate) fn new(python: Python) -> Self {
        Self { python, threads: None, launched: None }
    }

    /// Returns the CPU threads of all ranks together.
    pub(super) fn threads(&self) -> NonZeroUsize {
        self.threads.unwrap_or_else(machine::default_threads)
    }
}

/// Describes one PyTorch rank on this machine.
pub(crate) fn rank_device(kind: Kind, index: usize, ve_offload: VeOffload) -> RankDevice {
    let mut rank_device = RankDevice::new(kind, index);
    rank_device.host = machine::name();
    rank_device.host_id = machine::id();
    rank_device.host_record = record::of_this_machine();
    rank_device.ve_offload = ve_offload;
    rank_device
}

/// Rank 0's place in a job.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launched {
    pub launcher: Launcher,
    pub rank_device: RankDevice,
    /// How many of the job's ranks a run uses.
    pub ranks: usize,
}

/// Returns the engine that drives a device. A kind that this build does not know is an error.
pub(super) fn engine_of(device: &Device) -> Result<EngineKind, EngineError> {
    let unknown = || {
        EngineError::new(format!(
            "No engine drives the device {:?}. `digit-derby devices` lists those that can train.",
            device.id
        ))
    };
    DeviceKind::of(&device.id).map(DeviceKind::engine).ok_or_else(unknown)
}

/// Returns the numbers of the cards that a device's ID names. A bare kind means the first.
pub(super) fn indices_of(device: &Device) -> Result<Vec<usize>, EngineError> {
    let id = DeviceId::parse(&device.id).map_err(|error| EngineError::new(error.to_string()))?;
    Ok(id.indices.unwrap_or_else(|| vec![0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_kind_gets_no_engine() {
        let engine = |id| engine_of(&Device::new(id, "", "")).map_err(|error| error.to_string());
        assert_eq!(engine("cpu"), Ok(EngineKind::Cpu));
        assert_eq!(engine("cuda:0+1"), Ok(EngineKind::Torch(Kind::Cuda)));
        assert!(engine("tpu:0").unwrap_err().starts_with("No engine drives the device \"tpu:0\"."));
    }
}
