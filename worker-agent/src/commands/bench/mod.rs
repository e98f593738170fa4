//! `digit-derby bench`: what devices can do, here and on agents.

mod arithmetic;
mod estimate;
mod flags;
mod lab;
mod output;
mod remote;
mod scaling;
mod split;
mod synthetic;
mod threads;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use self::arithmetic::ArithmeticFlags;
use self::flags::{BenchFlags, LabFlags, SyntheticFlags};
use self::lab::Benchmark;
use crate::commands::exit::Exit;
use crate::commands::flags::ChangeFlags;
use crate::commands::{runtime, terminal};
use crate::host::launch::{self, Leader, Role};
use crate::host::library::Library;
use crate::host::specs;

#[derive(Subcommand)]
pub(super) enum BenchCommand {
    /// Wall time, accuracy, speed-up and efficiency on 1, 2, 4… devices, or on so many threads of cpu
    Scaling(BenchFlags),
    /// Warmed-up images/s on made-up data, per device and in total
    Synthetic(SyntheticFlags),
    /// This processor's peak, and the arithmetic that cpu really does for each image of a spec
    Arithmetic(ArithmeticFlags),
    /// GFLOP/s of checked matrix products of growing size, and where a GPU overtakes the CPU
    Matmul(LabFlags),
    /// What copies to and from each device cost
    Transfer(LabFlags),
    /// A spec's images/s against its batch size
    Batch {
        /// A spec's JSON file, - for standard input, or a preset's name
        #[arg(default_value = "lenet")]
        spec: PathBuf,
        #[command(flatten)]
        set: ChangeFlags,
        #[command(flatten)]
        flags: LabFlags,
    },
    /// One checked matrix product on two devices at once, and the share that is fastest
    #[command(mut_arg("device", |device| device.required(true).help("A device, as ID or NAME/ID; give two")))]
    #[command(mut_arg("seconds", |seconds| seconds.help("About how long it may take, which sets the product's size")))]
    Split(LabFlags),
}

pub(super) fn run(command: &BenchCommand) -> Result<Exit> {
    match command {
        BenchCommand::Scaling(flags) if flags.device == "cpu" => on_all_ranks(flags, |_| threads::run(flags)),
        BenchCommand::Arithmetic(flags) => arithmetic::run(flags),
        BenchCommand::Scaling(flags) => on_all_ranks(flags, |leader| scaling::run(flags, leader)),
        BenchCommand::Synthetic(flags) => on_all_ranks(&flags.bench, |leader| synthetic::run(flags, leader)),
        BenchCommand::Matmul(flags) => runtime::block_on(lab::run(Benchmark::Matmul, None, flags)),
        BenchCommand::Transfer(flags) => runtime::block_on(lab::run(Benchmark::Transfer, None, flags)),
        BenchCommand::Batch { spec, set, flags } => {
            let spec = specs::read(spec, &set.changes, &Library::locate(None))?;
            runtime::block_on(lab::run(Benchmark::Batch, Some(spec.to_value()), flags))
        }
        BenchCommand::Split(flags) => runtime::block_on(split::run(flags)),
    }
}

fn on_all_ranks(flags: &BenchFlags, lead: impl FnOnce(Option<&Leader>) -> Result<Exit>) -> Result<Exit> {
    flags.output.check()?;
    if remote::is_remote(flags) {
        return lead(None);
    }
    match launch::role(&flags.device, &flags.devices.settings(&flags.probe), terminal::note)? {
        Role::Follower => Ok(Exit::Finished),
        Role::Leader(leader) => lead(Some(&leader)),
        Role::Alone => lead(None),
    }
}
