//! The device lab in a terminal: one table for each device.

use std::io::{self, Write};

use anyhow::Result;
use derby_protocol::lab::{Crossover, Experiment, Measured, Topic};
use derby_protocol::{Device, EventKind, Record};
use indicatif::{BinaryBytes, HumanCount};
use serde_json::{Value, json};

use super::flags::LabFlags;
use crate::commands::exit::Exit;
use crate::host::devices;
use crate::host::engines::{Setup, lab};
use crate::host::error::BadInput;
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

pub(super) fn run(benchmark: Benchmark, spec: Option<Value>, flags: &LabFlags) -> Result<Exit> {
    let mut experiment = Experiment::new(benchmark.topic(), spec);
    let mut setup = Setup::new(flags.probe.settings().python);
    experiment.seconds = flags.seconds;
    setup.threads = flags.threads;
    let mut records = Vec::new();
    let mut out = io::stdout();
    for device in chosen(flags)? {
        let mut record = Record::default();
        let mut written = Ok(());
        lab::measure(&experiment, &device, &setup, |event| {
            let line = if flags.json {
                let mut line = json!(event);
                line["lane"] = device.id.clone().into();
                Some(line.to_string())
            } else {
                in_words(benchmark, &device, &event.kind)
            };
            written = line.iter().try_for_each(|line| writeln!(out, "{line}"));
            record.apply(event);
        });
        written?;
        records.push((device, record));
    }
    let is_cpu = |device: &Device| device.hardware == "cpu" && !device.software;
    if let Some((cpu, base)) =
        records.iter().find(|(device, _)| is_cpu(device) && benchmark == Benchmark::Matmul && !flags.json)
    {
        for (device, record) in records.iter().filter(|(device, _)| !is_cpu(device)) {
            if let Some(crossover) = Crossover::of(&record.measurements, &base.measurements) {
                writeln!(out, "{}", crossover.in_words(&device.id, &cpu.id))?;
            }
        }
    }
    let has_failed = records.iter().any(|(_, record)| matches!(record.closing, Some(EventKind::Failed(_))));
    Ok(if has_failed { Exit::Failed } else { Exit::Finished })
}

fn chosen(flags: &LabFlags) -> Result<Vec<Device>, BadInput> {
    if flags.device.is_empty() {
        return Ok(devices::all(&flags.probe.settings())
            .into_iter()
            .filter(|device| !device.id.contains('+'))
            .collect());
    }
    flags
        .device
        .iter()
        .map(|id| Ok(devices::choose(id, false, &flags.probe.settings())?.candidates.remove(0)))
        .collect()
}

/// Rows are printed as they come, so the columns have fixed widths.
fn in_words(benchmark: Benchmark, device: &Device, event: &EventKind) -> Option<String> {
    let row = |cells: &[&str]| cells.iter().map(|cell| format!("{cell:>14}")).collect::<String>();
    Some(match event {
        EventKind::Started(started) => {
            let headings: &[_] = match benchmark {
                Benchmark::Matmul => &["SIDE", "GFLOP/S", "WITH COPIES"],
                Benchmark::Transfer => &["COPY", "THERE", "GB/S", "BACK", "GB/S"],
                Benchmark::Batch => &["BATCH", "IMAGES/S"],
            };
            format!("{}: {}\n{}", device.id, printable(&devices::describe(&started.device)), row(headings))
        }
        EventKind::Measured(point) => row(&cells(benchmark, point).iter().map(String::as_str).collect::<Vec<_>>()),
        EventKind::Finished(_) if benchmark == Benchmark::Batch => String::new(),
        EventKind::Finished(_) => "Every result was checked, and is exact.\n".into(),
        other => format!("{} failed. {}\n", device.id, printable(other.closing_message()?)),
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
