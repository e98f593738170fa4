//! The device lab in a terminal: one table for each device.

use std::io::{self, Write};

use anyhow::Result;
use derby_protocol::lab::{Crossover, Experiment, Measured, Topic};
use derby_protocol::race::LaneLog;
use derby_protocol::{Event, EventKind, Precision};
use indicatif::{BinaryBytes, HumanCount};
use serde_json::{Value, json};

use super::flags::LabFlags;
use super::output::json_line;
use super::remote::note_queue;
use crate::client::race::{self, Job, Lane, Work};
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::devices;
use crate::host::library::Library;
use crate::host::text::printable;

/// The experiments that `bench` has a table for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Benchmark {
    Matmul,
    Transfer,
    Batch,
}

impl Benchmark {
    fn topic(self) -> Topic {
        match self {
            Self::Matmul => Topic::Matmul,
            Self::Transfer => Topic::Transfer,
            Self::Batch => Topic::Batch,
        }
    }
}

pub(super) async fn run(benchmark: Benchmark, spec: Option<Value>, flags: &LabFlags) -> Result<Exit> {
    flags.output.check()?;
    let mut experiment = Experiment::new(benchmark.topic(), spec);
    experiment.seconds = flags.seconds;
    let settings = flags.settings();
    let mut lanes = race::resolve(&settings, terminal::note).await?;
    lanes.retain(|lane| lane.absence.is_none());
    lanes.iter_mut().filter(|lane| lane.is_here()).for_each(|lane| lane.name.clone_from(&lane.device.id));
    let library = Library::locate(None);
    let mut written = Ok(());
    let (logs, is_interrupted) = race::until_signal(async |stop| {
        let mut logs = Vec::new();
        for lane in lanes.iter().take_while(|_| !*stop.borrow()) {
            let show = |event: &Event| {
                note_queue(&lane.name, &event.kind);
                let line = match flags.json {
                    true => Some(json_line(&lane.name, event)),
                    false => in_words(benchmark, &lane.name, lane.device.precision(), &event.kind),
                };
                if let Err(error) = line.iter().try_for_each(|line| writeln!(io::stdout(), "{line}")) {
                    written = Err(error);
                    stop.send_modify(|stop| *stop |= !flags.output.is_wanted());
                }
            };
            let job = Job::new(Work::Experiment(&experiment), &library);
            logs.push(lane.log(job, &settings, stop.subscribe(), show, &drop).await);
        }
        logs
    })
    .await?;
    let exit = if is_interrupted { Exit::Interrupted } else { Exit::of_lanes(&logs) };
    if benchmark == Benchmark::Matmul && !flags.json {
        written = crossovers(&lanes, &logs).iter().try_for_each(|line| writeln!(io::stdout(), "{line}"));
    }
    flags.output.save(json!(experiment.topic).as_str().unwrap_or_default(), experiment.spec, logs)?;
    Ok(written.map(|()| exit)?)
}

/// Compares each device that is no CPU with the CPU of its own host, or else with the first CPU.
fn crossovers(lanes: &[Lane], logs: &[LaneLog]) -> Vec<String> {
    let measured = lanes.iter().zip(logs).map(|(lane, log)| (lane, log.record().measurements));
    let (cpus, others): (Vec<_>, Vec<_>) =
        measured.partition(|(lane, _)| lane.device.hardware == "cpu" && !lane.device.software);
    let compare = |(lane, points): &(&Lane, Vec<Measured>)| {
        let (cpu, base) = cpus.iter().min_by_key(|(cpu, _)| cpu.device.host != lane.device.host)?;
        Some(printable(&Crossover::of(points, base)?.in_words(&lane.name, &cpu.name)))
    };
    others.iter().filter_map(compare).collect()
}

/// Rows are printed as they come, so the columns have fixed widths.
fn in_words(benchmark: Benchmark, lane: &str, precision: Precision, event: &EventKind) -> Option<String> {
    let row = |cells: &[&str]| cells.iter().map(|cell| format!("{cell:>14}")).collect::<String>();
    Some(match event {
        EventKind::Started(started) => {
            let headings: &[_] = match benchmark {
                Benchmark::Matmul => &["SIDE", "GFLOP/S", "WITH COPIES"],
                Benchmark::Transfer => &["COPY", "THERE", "GB/S", "BACK", "GB/S"],
                Benchmark::Batch => &["BATCH", "IMAGES/S"],
            };
            format!("{}: {}\n{}", printable(lane), printable(&devices::describe(&started.device)), row(headings))
        }
        EventKind::Measured(point) => row(&cells(benchmark, point).iter().map(String::as_str).collect::<Vec<_>>()),
        EventKind::Finished(_) if benchmark == Benchmark::Batch => String::new(),
        EventKind::Finished(_) if benchmark == Benchmark::Matmul => {
            format!("Every result was checked, and {}.\n", precision.exactness())
        }
        EventKind::Finished(_) => "Every result was checked, and is exact.\n".into(),
        EventKind::Cancelled(notice) => format!("{}\n", printable(&notice.message)),
        other => format!("{} failed. {}\n", printable(lane), printable(other.closing_message()?)),
    })
}

fn cells(benchmark: Benchmark, point: &Measured) -> Vec<String> {
    let number = |value: Option<f64>| match value {
        Some(value @ 100.0..) => HumanCount(value.round() as u64).to_string(),
        Some(value) => format!("{value:.*}", if value < 1.0 { 3 } else { 1 }),
        None => "-".into(),
    };
    let copy = |seconds: Option<f64>| {
        [
            number(seconds.map(|seconds| 1e6 * seconds)) + " µs",
            number(seconds.map(|seconds| point.size as f64 / seconds / 1e9)),
        ]
    };
    match benchmark {
        Benchmark::Matmul => vec![point.size.to_string(), number(point.gflops), number(point.gflops_with_copies)],
        Benchmark::Transfer => {
            let size = BinaryBytes(point.size as u64).to_string().replace(".00", "");
            [size].into_iter().chain(copy(point.send_seconds)).chain(copy(point.fetch_seconds)).collect()
        }
        Benchmark::Batch => vec![point.size.to_string(), number(point.images_per_second)],
    }
}
