//! `digit-derby race`: one spec in several lanes, with a progress bar for each.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use derby_protocol::race::RaceFile;
use derby_protocol::{Event, EventKind};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::exit::Exit;
use super::flags::{InputFlags, ProbeFlags, TensorBoardFlags, duration};
use super::invocation;
use super::race_output::{Output, OutputFlags};
use super::terminal::TransferDisplay;
use crate::client::race::{self, RaceSettings};

#[derive(Args)]
pub(super) struct RaceFlags {
    #[command(flatten)]
    input: InputFlags,
    /// An agent, as NAME=LINK or NAME=@FILE; may be repeated
    #[arg(long, value_name = "NAME=LINK")]
    agent: Vec<String>,
    /// A device here, as ID, or an agent's, as NAME/ID; may be repeated
    #[arg(long, required = true)]
    lane: Vec<String>,
    /// Run every lane so many times, in turn, and rank them by their medians
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    repeat: u8,
    /// Do not let lanes on one processor take turns
    #[arg(long)]
    all_at_once: bool,
    /// How long to wait for an agent whose connection was lost
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    patience: Duration,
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
    let log = flags.tensorboard.logger()?;
    let settings = RaceSettings {
        agents: flags.agent,
        lanes: flags.lane,
        all_at_once: flags.all_at_once,
        patience: flags.patience,
        probe: flags.probe.settings(),
    };
    let lanes = race::repeated(race::resolve(&settings).await?, flags.repeat.into());
    if lanes.iter().any(|lane| lane.is_here()) {
        inputs.check_blobs()?;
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
    output.finish(&outcome.race)?;
    Ok(if outcome.is_interrupted { Exit::Interrupted } else { worst_exit(&outcome.race) })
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

/// Returns the status of the lane that ended worst. A lane that someone else cancelled counts as failed.
fn worst_exit(race: &RaceFile) -> Exit {
    let exits: Vec<_> =
        race.lanes.iter().filter_map(|lane| lane.events.last()).map(|event| Exit::of_run(&event.kind)).collect();
    match () {
        () if exits.iter().any(|exit| matches!(exit, Exit::Failed | Exit::Interrupted)) => Exit::Failed,
        () if exits.contains(&Exit::Diverged) => Exit::Diverged,
        () => Exit::Finished,
    }
}
