//! `digit-derby bench`: what a host's devices can do.

mod estimate;
mod flags;
mod lab;
mod scaling;
mod synthetic;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use self::flags::{BenchFlags, LabFlags, SyntheticFlags};
use self::lab::Benchmark;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::launch::{self, Leader, Role};
use crate::host::specs;

#[derive(Subcommand)]
pub(super) enum BenchCommand {
    /// Wall time, accuracy, speed-up and efficiency on 1, 2, 4… devices
    Scaling(BenchFlags),
    /// Warmed-up images/s on made-up data, per device and in total
    Synthetic(SyntheticFlags),
    /// GFLOP/s of checked matrix products of growing size, and where a GPU overtakes the CPU
    Matmul(LabFlags),
    /// What copies to and from each device cost
    Transfer(LabFlags),
    /// A spec's images/s against its batch size
    Batch {
        /// A spec's JSON file, or a preset's name
        #[arg(default_value = "lenet")]
        spec: PathBuf,
        #[command(flatten)]
        flags: LabFlags,
    },
}

pub(super) fn run(command: &BenchCommand) -> Result<Exit> {
    match command {
        BenchCommand::Scaling(flags) => on_all_ranks(flags, |leader| scaling::run(flags, leader)),
        BenchCommand::Synthetic(flags) => on_all_ranks(&flags.bench, |leader| synthetic::run(flags, leader)),
        BenchCommand::Matmul(flags) => lab::run(Benchmark::Matmul, None, flags),
        BenchCommand::Transfer(flags) => lab::run(Benchmark::Transfer, None, flags),
        BenchCommand::Batch { spec, flags } => lab::run(Benchmark::Batch, Some(specs::read(spec)?.to_value()), flags),
    }
}

fn on_all_ranks(flags: &BenchFlags, lead: impl FnOnce(Option<&Leader>) -> Result<Exit>) -> Result<Exit> {
    match launch::role(&flags.device, &flags.devices.settings(&flags.probe), terminal::note)? {
        Role::Follower => Ok(Exit::Finished),
        Role::Leader(leader) => lead(Some(&leader)),
        Role::Alone => lead(None),
    }
}
