//! The options of the commands that find and use this machine's devices.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use derby_engine_torch::{Python, VeOffload};
use derby_protocol::lab::Experiment;

use super::{InputOptions, duration};
use crate::devices::Family;

#[derive(Args, Clone)]
#[command(next_help_heading = "PyTorch and probes")]
pub(crate) struct ProbeOptions {
    /// The interpreter that has PyTorch, or a container's wrapper script [default: python3]
    #[arg(long, value_name = "PATH", env = "DERBY_PYTHON")]
    python: Option<std::ffi::OsString>,
    /// Where SOL keeps a Vector Engine's tensors: on the card, or on the host
    #[arg(long, value_name = "MODE", env = "DERBY_VE_OFFLOAD", default_value = "native")]
    ve_offload: Offload,
    /// How long the search for one kind of device may take
    #[arg(long, value_name = "TIME", env = "DERBY_PROBE_TIMEOUT", default_value = "60s", value_parser = duration)]
    pub probe_timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Offload {
    Native,
    Transparent,
}

impl ProbeOptions {
    pub(crate) fn python(&self) -> Python {
        let offload = match self.ve_offload {
            Offload::Native => VeOffload::Native,
            Offload::Transparent => VeOffload::Transparent,
        };
        Python::new(self.python.clone().filter(|path| !path.is_empty()).map(PathBuf::from), offload)
    }
}

#[derive(Args)]
pub(crate) struct DeviceOptions {
    /// The most CPU threads to use [default: OMP_NUM_THREADS, or else one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Under mpirun, srun or torchrun, ignore the other ranks
    #[arg(long)]
    pub alone: bool,
}

#[derive(Args)]
pub(crate) struct TrainOptions {
    #[command(flatten)]
    pub input: InputOptions,
    /// A device from `digit-derby devices`, several such as cuda:0+1, or `auto` for the best one
    #[arg(long, value_name = "ID", default_value = "auto")]
    pub device: String,
    /// If the device is missing or busy, take the next one
    #[arg(long)]
    pub allow_fallback: bool,
    /// List where each stage of the work runs, on standard error
    #[arg(long)]
    pub log_placement: bool,
    #[command(flatten)]
    pub devices: DeviceOptions,
    /// Write the trained weights to this safetensors file
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Print the run's events, one JSON object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Args)]
pub(crate) struct DevicesOptions {
    /// Print a JSON array
    #[arg(long)]
    pub json: bool,
    /// With --json, include the unavailable devices, each with its `problem`
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Args)]
pub(crate) struct DoctorOptions {
    /// Check only these kinds, and fail if they are absent
    #[arg(value_name = "KIND")]
    pub kinds: Vec<Family>,
    /// Print a JSON array
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Subcommand)]
pub(crate) enum BenchCommand {
    /// Wall time, accuracy, speed-up and efficiency on 1, 2, 4… devices
    Scaling(BenchOptions),
    /// Warmed-up images/s on made-up data, per device and in total
    Synthetic(BenchOptions),
    /// GFLOP/s of checked matrix products of growing size, and where a GPU overtakes the CPU
    Matmul(LabOptions),
    /// What copies to and from each device cost
    Transfer(LabOptions),
    /// A spec's images/s against its batch size
    Batch {
        /// A spec's JSON file, or a preset's name
        #[arg(default_value = "lenet")]
        spec: PathBuf,
        #[command(flatten)]
        options: LabOptions,
    },
}

#[derive(Args)]
pub(crate) struct LabOptions {
    /// A device; may be repeated [default: each of this machine's]
    #[arg(long, value_name = "ID")]
    pub device: Vec<String>,
    /// About how long each device may take. Larger sizes are left out
    #[arg(long, value_name = "N", default_value_t = Experiment::USUAL_SECONDS)]
    pub seconds: u16,
    /// The most CPU threads to use [default: OMP_NUM_THREADS, or else one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Print every event with its device as `lane`, one JSON object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Args)]
#[command(mut_arg("spec", |spec| spec.required(false).default_value("lenet")))]
pub(crate) struct BenchOptions {
    #[command(flatten)]
    pub input: InputOptions,
    /// A device, or several such as cuda:0+1. For `scaling`, a bare kind means all of its devices
    #[arg(long, value_name = "ID", default_value = "auto")]
    pub device: String,
    #[command(flatten)]
    pub devices: DeviceOptions,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub probe: ProbeOptions,
}
