//! `digit-derby merge`: a table and a race file, from the logs of separate jobs.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use super::logs;
use super::race_output::{Output, OutputFlags};

#[derive(Args)]
pub(super) struct MergeFlags {
    /// A log of `train --json` or `race --json`, or a race file. The logs of a resumed run become one lane
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

pub(super) fn run(flags: &MergeFlags) -> Result<Exit> {
    let output = Output::new(&flags.output)?;
    let race = logs::read(&flags.logs, output.path())?;
    let printed =
        race.lanes.iter().try_for_each(|lane| lane.events.iter().try_for_each(|event| output.event(&lane.lane, event)));
    // The race file is still worth writing after standard output has gone.
    output.finish(&race)?;
    printed?;
    Ok(Exit::Finished)
}
