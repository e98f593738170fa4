//! The flags of the commands that find and use this machine's devices.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use derby_engine_torch::{Python, VeOffload};

use super::duration::duration;
use crate::host::devices::ProbeSettings;
use crate::host::launch::DeviceSettings;

#[derive(Args, Clone)]
#[command(next_help_heading = "PyTorch and probes")]
pub(crate) struct ProbeFlags {
    /// The interpreter that has PyTorch, or a container's wrapper script [default: python3]
    #[arg(long, value_name = "PATH", env = "DERBY_PYTHON")]
    python: Option<std::ffi::OsString>,
    /// Where SOL keeps a Vector Engine's tensors: on the card, or on the host
    #[arg(long, value_name = "MODE", env = "DERBY_VE_OFFLOAD", default_value = "native")]
    ve_offload: Offload,
    /// How long the search for one kind of device may take
    #[arg(long, value_name = "TIME", env = "DERBY_PROBE_TIMEOUT", default_value = "60s", value_parser = duration)]
    probe_timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Offload {
    Native,
    Transparent,
}

impl ProbeFlags {
    pub(crate) fn settings(&self) -> ProbeSettings {
        let offload = match self.ve_offload {
            Offload::Native => VeOffload::Native,
            Offload::Transparent => VeOffload::Transparent,
        };
        let program = self.python.clone().filter(|path| !path.is_empty()).map(PathBuf::from);
        ProbeSettings { python: Python::new(program, offload), timeout: self.probe_timeout }
    }
}

#[derive(Args)]
pub(crate) struct DeviceFlags {
    /// The most CPU threads to use [default: OMP_NUM_THREADS, or else one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Under mpirun, srun or torchrun, ignore the other ranks
    #[arg(long)]
    pub alone: bool,
}

impl DeviceFlags {
    pub(crate) fn settings(&self, probe: &ProbeFlags) -> DeviceSettings {
        DeviceSettings { threads: self.threads, alone: self.alone, probe: probe.settings() }
    }
}
