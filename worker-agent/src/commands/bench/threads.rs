//! One spec on 1, 2, 4… threads of the CPU engine.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_protocol::EventKind;
use derby_protocol::race::LaneLog;
use serde::Serialize;

use super::flags::BenchFlags;
use super::scaling::doubling_to;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::engines::Setup;
use crate::host::runner::in_process;
use crate::host::text::printable;
use crate::host::{devices, machine, signals};

#[derive(Serialize)]
struct Row {
    threads: usize,
    /// The engine's own words, which say how many of those threads it used.
    detail: String,
    images_per_second: f64,
    accuracy: f64,
    speed_up: f64,
    efficiency: f64,
}

pub(super) fn run(flags: &BenchFlags) -> Result<Exit> {
    let inputs = flags.input.read()?;
    inputs.check_blobs()?;
    let stop = signals::stop_flag()?;
    let mut logs = Vec::new();
    let mut exit = Exit::Finished;
    let mut rows = Vec::<Row>::new();
    for threads in doubling_to(flags.devices.threads.unwrap_or_else(machine::default_threads).get()) {
        let name = format!("cpu, --threads {threads}");
        terminal::note(&format!("Training on {name}"));
        let mut setup = Setup::new(flags.probe.settings().python);
        setup.threads = NonZeroUsize::new(threads);
        let mut events = Vec::new();
        let choice = devices::choose("cpu", false, &flags.probe.settings())?;
        in_process::run(&inputs, choice, &setup, &stop, |event| events.push(event));
        let log = LaneLog::new(name.clone(), false, events);
        let record = log.record();
        logs.push(log);
        let totals = match &record.closing {
            Some(EventKind::Finished(totals)) => totals,
            Some(closing) => {
                terminal::note(&format!("{name}: {}", printable(closing.closing_message().unwrap_or_default())));
                exit = Exit::of_run(closing);
                break;
            }
            None => unreachable!("a run always has a closing event"),
        };
        let images_per_second = totals.samples as f64 / totals.train_seconds;
        let speed_up = rows.first().map_or(1.0, |single| images_per_second / single.images_per_second);
        rows.push(Row {
            threads,
            detail: record.started.as_ref().map(|started| started.device.detail.clone()).unwrap_or_default(),
            images_per_second,
            accuracy: record.accuracy().unwrap_or_default(),
            speed_up,
            efficiency: speed_up / threads as f64,
        });
    }
    let shown = show(&rows, flags.json);
    flags.output.save("scaling", Some(inputs.plan.spec().to_value()), logs)?;
    shown.map(|()| exit)
}

fn show(rows: &[Row], json: bool) -> Result<()> {
    let mut out = io::stdout();
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(rows)?)?);
    }
    let cells = rows.iter().map(|row| {
        vec![
            row.threads.to_string(),
            row.detail.clone(),
            format!("{:.1}", row.images_per_second),
            format!("{:.2}%", 100.0 * row.accuracy),
            format!("{:.2}×", row.speed_up),
            format!("{:.0}%", 100.0 * row.efficiency),
        ]
    });
    let headings = ["THREADS", "USED", "IMAGES/S", "ACCURACY", "SPEED-UP", "EFFICIENCY"];
    writeln!(out, "{}\n", terminal::table(&headings, cells))?;
    Ok(writeln!(out, "Images/s counts training only. The engine leaves out threads that would not pay.")?)
}
