//! The device lab in a terminal: one table for each device.

use std::io::{self, Write};

use anyhow::Result;
use derby_protocol::lab::{Crossover, Experiment, Measured, Topic};
use derby_protocol::{Device, EventKind, Record};
use indicatif::{BinaryBytes, HumanCount};
use serde_json::{Value, json};

use crate::cli::LabOptions;
use crate::engines::Setup;
use crate::exit::{BadInput, Exit};
use crate::{devices, lab, terminal};

pub(super) fn lab(topic: Topic, spec: Option<Value>, options: &LabOptions) -> Result<Exit> {
    let (mut experiment, mut setup) = (Experiment::new(topic, spec), Setup::new(options.probe.python()));
    (experiment.seconds, setup.threads) = (options.seconds, options.threads);
    let (mut records, mut out) = (Vec::new(), io::stdout());
    for device in chosen(options)? {
        let (mut record, mut written) = (Record::default(), Ok(()));
        lab::measure(&experiment, &device, &setup, |event| {
            let line = if options.json {
                let mut line = json!(event);
                line["lane"] = device.id.clone().into();
                Some(line.to_string())
            } else {
                in_words(topic, &device, &event.kind)
            };
            written = line.iter().try_for_each(|line| writeln!(out, "{line}"));
            record.apply(event);
        });
        written?;
        records.push((device, record));
    }
    let is_cpu = |device: &Device| device.hardware == "cpu" && !device.software;
    if let Some((cpu, base)) =
        records.iter().find(|(device, _)| is_cpu(device) && topic == Topic::Matmul && !options.json)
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

fn chosen(options: &LabOptions) -> Result<Vec<Device>, BadInput> {
    if options.device.is_empty() {
        return Ok(devices::all(&options.probe).into_iter().filter(|device| !device.id.contains('+')).collect());
    }
    options.device.iter().map(|id| Ok(devices::choose(id, false, &options.probe)?.candidates.remove(0))).collect()
}

/// Rows are printed as they come, so the columns have fixed widths.
fn in_words(topic: Topic, device: &Device, event: &EventKind) -> Option<String> {
    let row = |cells: &[&str]| cells.iter().map(|cell| format!("{cell:>14}")).collect::<String>();
    Some(match event {
        EventKind::Started(started) => {
            let headings: &[_] = match topic {
                Topic::Matmul => &["SIDE", "GFLOP/S", "WITH COPIES"],
                Topic::Transfer => &["COPY", "THERE", "GB/S", "BACK", "GB/S"],
                _ => &["BATCH", "IMAGES/S"],
            };
            format!("{}: {}\n{}", device.id, terminal::printable(&terminal::hardware(&started.device)), row(headings))
        }
        EventKind::Measured(point) => row(&cells(topic, point).iter().map(String::as_str).collect::<Vec<_>>()),
        EventKind::Finished(_) if topic == Topic::Batch => String::new(),
        EventKind::Finished(_) => "Every result was checked, and is exact.\n".into(),
        other => format!("{} failed. {}\n", device.id, terminal::printable(other.closing_message()?)),
    })
}

fn cells(topic: Topic, point: &Measured) -> Vec<String> {
    let figure = |value: Option<f64>| match value {
        Some(value @ 100.0..) => HumanCount(value.round() as u64).to_string(),
        Some(value) => format!("{value:.*}", if value < 1.0 { 3 } else { 1 }),
        None => "-".into(),
    };
    let copy = |seconds: Option<f64>| {
        [
            figure(seconds.map(|seconds| 1e6 * seconds)) + " µs",
            figure(seconds.map(|seconds| point.size as f64 / seconds / 1e9)),
        ]
    };
    match topic {
        Topic::Matmul => vec![point.size.to_string(), figure(point.gflops), figure(point.gflops_with_copies)],
        Topic::Transfer => {
            let size = BinaryBytes(point.size as u64).to_string().replace(".00", "");
            [size].into_iter().chain(copy(point.send_seconds)).chain(copy(point.fetch_seconds)).collect()
        }
        _ => vec![point.size.to_string(), figure(point.images_per_second)],
    }
}
