//! `race --sweep`: every combination of some settings, spread over the lanes and ranked by accuracy.

mod grid;
mod ranking;

use std::io::{self, Write};

use anyhow::Result;
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::{Event, EventKind};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

pub(super) use self::grid::{Axis, Grid};
use super::exit::Exit;
use super::invocation;
use super::race_output::Output;
use super::race_weights::Destination;
use super::terminal::TransferDisplay;
use crate::client::race::{self, Lane, RaceSettings};
use crate::host::inputs::Inputs;

/// `log` gets each event with the name of its combination.
pub(super) async fn run(
    grid: &Grid,
    inputs: Inputs,
    lanes: &[Lane],
    settings: &RaceSettings,
    (output, destination): (&Output, Option<&Destination>),
    log: impl Fn(&str, &EventKind),
) -> Result<Exit> {
    let (plan, library) = inputs.into_library()?;
    let all_bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix:20} {bar:24} {pos}/{len} {wide_msg}")?;
    let new_bar = |name: &str| all_bars.add(ProgressBar::new(0).with_style(style.clone()).with_prefix(name.to_owned()));
    let done = new_bar("Runs");
    done.set_length(grid.plans.len() as u64);
    let bars: Vec<_> = lanes.iter().map(|lane| new_bar(&lane.name)).collect();
    let transfers: Vec<_> =
        lanes.iter().map(|lane| TransferDisplay::new(&all_bars, &format!("Data for {}", lane.name))).collect();
    let name = |lane: usize, run: usize| format!("{} on {}", grid.name(run), lanes[lane].name);
    let show = |lane: usize, run: usize, event: &Event| {
        transfers[lane].show(None);
        match &event.kind {
            EventKind::Progress(progress) => bars[lane].inc(progress.losses.len() as u64),
            closing if closing.is_closing() => done.inc(1),
            _ if event.seq == 0 => {
                bars[lane].reset();
                bars[lane].set_length(grid.plans[run].total_steps() as u64);
                bars[lane].set_message(grid.name(run));
            }
            _ => {}
        }
        log(&name(lane, run), &event.kind);
        let _ = all_bars.suspend(|| output.event(&name(lane, run), event));
    };
    let on_transfer = |lane: usize, transfer| transfers[lane].show(Some(transfer));
    let (runs, is_interrupted) = race::sweep(&grid.plans, &library, lanes, settings, show, on_transfer).await?;
    bars.iter().chain([&done]).for_each(ProgressBar::finish_and_clear);

    let ran_on: Vec<_> = runs.iter().map(|run| run.as_ref().map(|run| &lanes[run.lane])).collect();
    let logs = runs.into_iter().enumerate().map(|(index, run)| {
        let mut log = match run {
            Some(run) => LaneLog::new(name(run.lane, index), run.log.shared, run.log.events),
            None => LaneLog::new(grid.name(index), false, vec![Event::new(0, EventKind::cancelled("It got no lane."))]),
        };
        log.settings = grid.combinations[index].iter().map(|change| (change.path(), change.value().clone())).collect();
        log
    });
    let mut file = RaceFile::of_kind("sweep", Some(plan.spec().to_value()), ranking::ranked(logs.collect()));
    file.commands = vec![invocation::repeatable()];
    if !output.is_json() {
        // The exit status is the sweep's, even if nobody reads the table.
        let _ = writeln!(io::stdout(), "{}", ranking::table(grid, &file.lanes, &ran_on));
    }
    let written = output.save(&file);
    if let Some(destination) = destination {
        let runs = ran_on.iter().zip(&file.lanes).filter_map(|(lane, log)| Some(((*lane)?, log)));
        destination.save(runs.collect(), settings).await?;
    }
    written.map(|()| if is_interrupted { Exit::Interrupted } else { exit(&file) })
}

/// To find the settings that diverge is part of a sweep's job, so that counts only if all of them do.
fn exit(sweep: &RaceFile) -> Exit {
    match Exit::of_lanes(&sweep.lanes) {
        Exit::Diverged if sweep.lanes.iter().any(|lane| lane.rank.is_some()) => Exit::Finished,
        exit => exit,
    }
}
