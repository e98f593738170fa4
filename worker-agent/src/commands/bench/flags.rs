//! The flags that the benchmarks share.

use std::num::NonZeroUsize;

use clap::{Args, value_parser};
use derby_protocol::lab::Experiment;

use super::output::OutputFlags;
use crate::client::race::RaceSettings;
use crate::commands::flags::{AgentFlags, DeviceFlags, InputFlags, ProbeFlags};

#[derive(Args)]
pub(crate) struct LabFlags {
    /// A device here, as ID, or an agent's, as NAME/ID; may be repeated [default: each one, here and on the agents]
    #[arg(long, value_name = "ID")]
    pub device: Vec<String>,
    /// About how long each device may take. Larger sizes are left out
    #[arg(long, value_name = "N", default_value_t = Experiment::USUAL_SECONDS)]
    pub seconds: u16,
    /// The most CPU threads to use on this machine [default: OMP_NUM_THREADS, or else one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Print every event with its device as `lane`, one JSON object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub agents: AgentFlags,
    #[command(flatten)]
    pub probe: ProbeFlags,
}

impl LabFlags {
    /// Returns the settings of the devices as lanes, each of them once.
    pub(super) fn settings(&self) -> RaceSettings {
        let is_first = |(index, id): &(usize, &String)| !self.device[..*index].contains(id);
        let lanes = self.device.iter().enumerate().filter(is_first).map(|(_, id)| id.clone());
        let lanes = lanes.chain(self.device.is_empty().then(|| "all".into())).collect();
        RaceSettings { threads: self.threads, ..self.agents.settings(lanes, &self.probe) }
    }
}

#[derive(Args)]
#[command(mut_arg("spec", |spec| spec.required(false).default_value("lenet")))]
pub(crate) struct BenchFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// A device, or several such as cuda:0+1 or cuda:0+1@bf16, here or as NAME/ID. For `scaling`, a bare kind means all of its devices
    #[arg(long, value_name = "ID", default_value = "auto")]
    pub device: String,
    #[command(flatten)]
    pub devices: DeviceFlags,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub agents: AgentFlags,
    #[command(flatten)]
    pub probe: ProbeFlags,
}

#[derive(Args)]
pub(crate) struct SyntheticFlags {
    #[command(flatten)]
    pub bench: BenchFlags,
    /// The batch of each device [default: the devices split the spec's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub batch_size: Option<u32>,
    /// The batches before the first round, which are not timed
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub warm_up: u32,
    /// The timed rounds
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub rounds: u32,
    /// The batches in a round [default: 10, or more if those take under a quarter of a second]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub round_batches: Option<u32>,
}
