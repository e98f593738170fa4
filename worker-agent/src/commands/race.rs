//! `digit-derby race`: one spec in several lanes, with a progress bar for each.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use derby_protocol::{Event, EventKind};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::exit::Exit;
use super::flags::{AgentFlags, InputFlags, ProbeFlags, TensorBoardFlags};
use super::invocation;
use super::race_output::{Output, OutputFlags};
use super::race_weights::Destination;
use super::sweep::{self, Axis, Grid};
use super::terminal::{self, TransferDisplay};
use crate::client::race;

#[derive(Args)]
pub(super) struct RaceFlags {
    #[command(flatten)]
    input: InputFlags,
    /// A device here, as ID, or an agent's, as NAME/ID. `all` or NAME/all takes every one; may be repeated
    #[arg(long, required = true)]
    lane: Vec<String>,
    /// Run every lane so many times, in turn, and rank them by their medians
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    repeat: u8,
    /// Do not let lanes on one processor take turns
    #[arg(long)]
    all_at_once: bool,
    /// Train every combination of these values once, on whichever lane is free, and rank them; may be repeated
    #[arg(long, value_name = "PATH=A,B,C", conflicts_with = "repeat")]
    sweep: Vec<Axis>,
    /// Write the winner's weights to this safetensors file, or every lane's into a folder/
    #[arg(long, value_name = "PATH")]
    save: Option<PathBuf>,
    #[command(flatten)]
    agents: AgentFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    tensorboard: TensorBoardFlags,
    #[command(flatten)]
    probe: ProbeFlags,
}

pub(super) async fn run(flags: RaceFlags) -> Result<Exit> {
    let inputs = flags.input.read()?;
    let output = Output::new(&flags.output)?;
    let grid = (!flags.sweep.is_empty()).then(|| Grid::new(&flags.sweep, &inputs)).transpose()?;
    let log = flags.tensorboard.logger()?;
    let mut settings = flags.agents.settings(flags.lane, &flags.probe);
    settings.all_at_once = flags.all_at_once;
    let destination = flags.save.map(|path| Destination::new(&path, output.path(), &mut settings)).transpose()?;
    let lanes = race::repeated(race::resolve(&settings, terminal::note).await?, flags.repeat.into());
    if lanes.iter().any(|lane| lane.is_here()) {
        inputs.check_blobs()?;
    }
    if let Some(grid) = &grid {
        return sweep::run(grid, inputs, &lanes, &settings, (&output, destination.as_ref()), log).await;
    }
    let all_bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix:20} {wide_bar} {pos}/{len} {msg:12}")?;
    let new_bar = |name: &str| {
        ProgressBar::new(inputs.plan.total_steps() as u64).with_style(style.clone()).with_prefix(name.to_owned())
    };
    let bars: Vec<_> = lanes.iter().map(|lane| all_bars.add(new_bar(&lane.name))).collect();
    let transfers: Vec<_> =
        lanes.iter().map(|lane| TransferDisplay::new(&all_bars, &format!("Data for {}", lane.name))).collect();
    let show = |lane: usize, event: &Event| {
        transfers[lane].show(None);
        log(&lanes[lane].name, &event.kind);
        advance(&bars[lane], &event.kind);
        // The race file is still worth finishing after standard output has gone.
        let _ = all_bars.suspend(|| output.event(&lanes[lane].name, event));
    };
    let mut outcome =
        race::run(inputs, &lanes, &settings, show, |lane, transfer| transfers[lane].show(Some(transfer))).await?;
    outcome.race.commands = vec![invocation::repeatable()];
    let written = output.finish(&outcome.race);
    let present = |name: &str| lanes.iter().find(|lane| lane.name == name && lane.absence.is_none());
    let runs: Vec<_> = outcome.race.lanes.iter().filter_map(|log| Some((present(&log.lane)?, log))).collect();
    let exit = Exit::of_lanes(runs.iter().map(|&(_, log)| log));
    if let Some(destination) = destination {
        destination.save(runs, &settings).await?;
    }
    written.map(|()| if outcome.is_interrupted { Exit::Interrupted } else { exit })
}

fn advance(bar: &ProgressBar, event: &EventKind) {
    match event {
        EventKind::Queued(queued) => bar.set_message(format!("queued: {}", queued.position)),
        EventKind::Started(_) => bar.set_message(""),
        EventKind::Progress(progress) => bar.inc(progress.losses.len() as u64),
        closing if closing.is_closing() => bar.finish_and_clear(),
        _ => {}
    }
}
