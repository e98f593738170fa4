//! `digit-derby job`: a scheduler's script for one run, which checkpoints before the time limit and is requeued.

mod allocation;
mod forwarded;
mod script;
mod time_limit;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};

use self::allocation::AllocationFlags;
use self::forwarded::Forwarded;
use self::script::Script;
use super::exit::Exit;
use super::flags::{InputFlags, TensorBoardFlags, duration};
use super::terminal::note;
use crate::host::error::BadInput;
use crate::host::specs;

#[derive(Clone, Copy, ValueEnum)]
enum Scheduler {
    /// For `sbatch`
    Slurm,
    /// For `qsub` of OpenPBS or PBS Professional; it has never run under a real one
    Pbs,
}

#[derive(Args)]
pub(super) struct JobFlags {
    scheduler: Scheduler,
    #[command(flatten)]
    train: Forwarded<RunFlags>,
    /// The run's checkpoint. A new job goes on from it, if it is there [default: derby-JOB.checkpoint]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The interpreter that has PyTorch on the nodes, or a container's wrapper script [default: python3]
    #[arg(long, value_name = "PATH", env = "DERBY_PYTHON")]
    python: Option<OsString>,
    /// How many times the job may be requeued
    #[arg(long, value_name = "N", default_value_t = 50)]
    max_requeues: u16,
    #[command(flatten)]
    allocation: AllocationFlags,
}

// The script gives these to `train` as they were typed.
#[derive(Args)]
struct RunFlags {
    #[command(flatten)]
    input: InputFlags,
    /// Write the trained weights to this safetensors file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    tensorboard: TensorBoardFlags,
    /// Also write the checkpoint this often, which limits what the loss of a node costs [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    checkpoint_every: Option<Duration>,
}

pub(super) fn run(flags: &JobFlags) -> Result<Exit> {
    let allocation = flags.allocation.check()?;
    check_inputs(&flags.train.parsed.input)?;
    let mut train = flags.train.words.clone();
    train.extend(allocation.train_flags().map(OsString::from));
    let python = flags.python.clone().filter(|path| !path.is_empty());
    let variables = [("DERBY_PYTHON", python), ("DERBY_CHECKPOINT", flags.checkpoint.clone().map(Into::into))];
    let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let program = std::env::current_exe()?;
    let script = Script { allocation, program, train, variables, most_requeues: flags.max_requeues };
    let text = match flags.scheduler {
        Scheduler::Slurm => script.for_slurm(),
        Scheduler::Pbs => {
            note("This script has never run under a real PBS. Check its #PBS lines against your site's guide.");
            script.for_pbs()
        }
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(Exit::Finished)
}

/// Finds the mistakes that would otherwise show only after hours in the queue. It reads no data set, since a login
/// node is no place for that.
fn check_inputs(input: &InputFlags) -> Result<()> {
    if input.spec == *"-" {
        return Err(BadInput("a job has no standard input; save the spec as a file, and name that".into()).into());
    }
    let library = input.library();
    if input.data.is_empty() {
        specs::plan(specs::read(&input.spec, &input.set.changes, &library)?, &library)?;
    } else {
        specs::check_for_any_set(&input.spec, &input.set.changes)?;
    }
    let added = library.named();
    let is_added = |path: &PathBuf| added.iter().any(|(name, _)| path.as_os_str().eq_ignore_ascii_case(name));
    for path in input.data.iter().filter(|path| !is_added(path)).chain(&input.init).filter(|path| !path.exists()) {
        note(&format!("There is no {path:?} here. The job will fail unless it finds that on its nodes."));
    }
    Ok(())
}
