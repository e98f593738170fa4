//! `bench split`: one product on two devices, as a table and a plot of the time at each share.

use std::cell::Cell;
use std::io::{self, Write};

use anyhow::{Result, bail};
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::split::{Split, SplitPoint};
use derby_protocol::{Event, EventKind, Precision};

use super::flags::LabFlags;
use super::output::json_line;
use super::remote::note_queue;
use crate::client::race;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::devices;
use crate::host::error::BadInput;
use crate::host::text::printable;

/// The slowest share's bar has so many characters.
const BAR_WIDTH: f64 = 24.0;

pub(super) async fn run(flags: &LabFlags) -> Result<Exit> {
    flags.output.check()?;
    let needs_two =
        || BadInput("a split takes two single devices; give --device twice, as in --device cpu --device gpu:0".into());
    let [first, second] = &flags.device[..] else { bail!(needs_two()) };
    let mut settings = flags.settings();
    settings.skips_unreachable = false;
    let mut lanes = race::resolve(&settings, terminal::note).await?;
    if first == second {
        lanes.extend_from_within(..);
        lanes[1].name += " again";
    }
    let lanes = match &lanes[..] {
        [first, second] if !(first.device.id.contains('+') || second.device.id.contains('+')) => [first, second],
        _ => bail!(needs_two()),
    };
    let mut experiment = Experiment::new(Topic::Split, None);
    experiment.seconds = flags.seconds;
    let bar = indicatif::ProgressBar::new_spinner();
    let shares = Cell::new(0);
    let show = |index: usize, event: &Event, split: &Split| {
        let name = &lanes[index].name;
        bar.suspend(|| note_queue(name, &event.kind));
        let line = match &event.kind {
            _ if flags.json => Some(json_line(name, event)),
            EventKind::Started(started) => Some(printable(&format!("{name}: {}", devices::describe(&started.device)))),
            EventKind::Failed(notice) => Some(printable(&format!("{name} failed. {}", notice.message))),
            _ => None,
        };
        // The file is still worth finishing after standard output has gone.
        let _ = line.map(|line| bar.suspend(|| writeln!(io::stdout(), "{line}")));
        if shares.replace(split.points().len()) != shares.get() {
            bar.set_message(format!("Shares measured: {}", shares.get()));
        }
    };
    let (logs, is_interrupted) = race::split(&experiment, lanes, &settings, show).await?;
    bar.finish_and_clear();
    let exit = if is_interrupted { Exit::Interrupted } else { Exit::of_lanes(&logs) };
    let split = Split::of([&logs[0].record(), &logs[1].record()], logs[0].shared);
    flags.output.save("split", None, logs)?;
    if !flags.json && exit == Exit::Finished {
        let coarsest = lanes[0].device.precision().max(lanes[1].device.precision());
        writeln!(io::stdout(), "{}", in_words(&split, lanes.map(|lane| lane.name.as_str()), coarsest))?;
    }
    Ok(exit)
}

fn in_words(split: &Split, names: [&str; 2], precision: Precision) -> String {
    let points = split.points();
    let Some(verdict) = split.verdict() else { return "Too few shares were measured.".into() };
    let slowest = points.iter().map(|point| point.seconds).fold(0.0, f64::max);
    let time = |seconds: f64| format!("{:.2} ms", 1e3 * seconds);
    let row = |point: &SplitPoint| {
        let stages = (0..2).flat_map(|device| {
            let timing = point.timings[device];
            let stages = [Some(timing.multiply_seconds), timing.copy_seconds()];
            stages.map(|seconds| seconds.filter(|&seconds| seconds > 0.0).map_or("-".into(), time))
        });
        let mark = match point {
            _ if *point == verdict.shared => " best share",
            _ if *point == verdict.alone => " faster alone",
            _ => "",
        };
        let bar = "█".repeat((BAR_WIDTH * point.seconds / slowest).ceil() as usize) + mark;
        [format!("{:.1}%", point.percent(0))].into_iter().chain(stages).chain([time(point.seconds), bar]).collect()
    };
    let headings = ["A'S ROWS", "A PRODUCT", "A COPIES", "B PRODUCT", "B COPIES", "TOGETHER", ""];
    let [first, second] = names.map(printable);
    format!(
        "\nA is {first} and B is {second}. They share the product of two {side}×{side} matrices.\n{}\n\
         Every share was checked, and {exactness}.\n{}",
        terminal::table(&headings, points.iter().map(row)),
        verdict.in_words([&first, &second]),
        side = verdict.alone.side,
        exactness = precision.exactness(),
    )
}
