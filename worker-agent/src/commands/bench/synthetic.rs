//! A spec's warmed-up training speed on made-up data, with no evaluation.

use std::io::{self, Write};

use anyhow::{Result, bail};
use derby_dataset::Dataset;
use derby_protocol::lab::{Experiment, Rounds, Topic};
use derby_protocol::race::LaneLog;
use derby_protocol::{Device, DeviceId, EventKind};
use indicatif::HumanCount;
use serde::Serialize;

use super::estimate::Estimate;
use super::flags::{BenchFlags, SyntheticFlags};
use super::remote;
use crate::client::race::{Job, Work};
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::devices;
use crate::host::engines::lab;
use crate::host::error::BadInput;
use crate::host::launch::{self, Leader};
use crate::host::runner::in_process;
use crate::host::text::printable;

#[derive(Serialize)]
struct Report {
    device: Device,
    devices: usize,
    /// Of all devices together.
    batch_size: usize,
    warm_up: usize,
    rounds: usize,
    round_batches: usize,
    /// Each round's images a second, on all devices together.
    speeds: Vec<f64>,
    per_device: Estimate,
    total: Estimate,
}

pub(super) fn run(flags: &SyntheticFlags, leader: Option<&Leader>) -> Result<Exit> {
    let bench = &flags.bench;
    let inputs = bench.input.read()?;
    let prepare = |devices: usize| {
        let plan = &inputs.plan;
        let batch_size = flags.batch_size.map_or(plan.batch_size(), |each| (each as usize).saturating_mul(devices));
        let images = u32::try_from(plan.data().train).unwrap_or(u32::MAX);
        let mut experiment = Experiment::new(Topic::Synthetic, Some(plan.spec().to_value()));
        experiment.rounds = Some(Rounds {
            batch_size,
            images,
            warm_up: flags.warm_up,
            count: flags.rounds,
            batches: flags.round_batches,
        });
        let (plan, rounds) = lab::synthetic_plan(&experiment)?;
        Ok::<_, BadInput>((experiment, plan, Printer::new(bench, devices, rounds)))
    };
    let (log, mut printer) = if remote::is_remote(bench) {
        let [lane] = &remote::find(bench, &bench.device)?[..] else {
            bail!(BadInput("`synthetic` measures one device or group; name it".into()));
        };
        let (experiment, _, mut printer) = prepare(count_ranks(&lane.device))?;
        let job = Job::new(Work::Experiment(&experiment), &inputs.library);
        (remote::run(bench, lane, job, |event| printer.show(&event.kind))?, printer)
    } else {
        let (mut choice, setup) = launch::prepare(&bench.device, false, &bench.devices.settings(&bench.probe), leader)?;
        let devices = leader.map_or_else(|| count_ranks(&choice.candidates[0]), |leader| leader.launched.ranks);
        let (_, plan, mut printer) = prepare(devices)?;
        let data = Dataset::synthetic(&plan);
        let open = async || in_process::open_first(&plan, &data, &mut choice, &setup).await;
        let rounds = printer.rounds;
        let mut events = Vec::new();
        lab::time_rounds(&plan, &rounds, open, |event| {
            printer.show(&event.kind);
            events.push(event);
        });
        (LaneLog::new(&printer.device.id, false, events), printer)
    };
    let closing = log.events.last().map(|last| last.kind.clone());
    bench.output.save("synthetic", Some(inputs.plan.spec().to_value()), vec![log])?;
    match closing {
        Some(EventKind::Failed(notice)) => bail!("{}", notice.message),
        Some(EventKind::Finished(_)) => printer.finish().map(|()| Exit::Finished),
        _ => Ok(Exit::Interrupted),
    }
}

fn count_ranks(device: &Device) -> usize {
    DeviceId::parse(&device.id).ok().and_then(|id| id.indices).map_or(1, |indices| indices.len())
}

/// Prints the rounds as they come, and then what they add up to.
struct Printer<'a> {
    flags: &'a BenchFlags,
    devices: usize,
    rounds: Rounds,
    device: Device,
    round_batches: usize,
    speeds: Vec<f64>,
    /// The first failure of standard output.
    output: io::Result<()>,
}

impl<'a> Printer<'a> {
    fn new(flags: &'a BenchFlags, devices: usize, rounds: Rounds) -> Self {
        Self { flags, devices, rounds, device: Device::default(), round_batches: 0, speeds: Vec::new(), output: Ok(()) }
    }

    /// Standard output is one JSON value, or else the lines as they come.
    fn say(&mut self, line: &str) {
        if self.flags.json {
            terminal::note(line);
        } else if self.output.is_ok() {
            self.output = writeln!(io::stdout(), "{line}");
        }
    }

    fn show(&mut self, event: &EventKind) {
        let Rounds { batch_size, warm_up, count, .. } = self.rounds;
        match event {
            EventKind::Started(started) => {
                self.device = started.device.clone();
                if remote::is_remote(self.flags) {
                    self.device.id.clone_from(&self.flags.device);
                }
                self.say(&printable(&format!("{}: {}", self.device.id, devices::describe(&self.device))));
                let each = batch_size.div_ceil(self.devices);
                let most = if batch_size.is_multiple_of(self.devices) { "" } else { "up to " };
                self.say(&format!(
                    "Global batch of {batch_size}, {most}{each} for each device. Warm-up batches: {warm_up}"
                ));
            }
            EventKind::Measured(point) => {
                if self.speeds.is_empty() {
                    self.round_batches = point.batches.unwrap_or_default();
                    self.say(&format!("Rounds: {count}. Batches in each: {}", self.round_batches));
                }
                let speed = point.images_per_second.unwrap_or_default();
                self.speeds.push(speed);
                let [each, total] = [speed / self.devices as f64, speed].map(|shown| figure(shown, shown));
                let round = format!("Round {}", self.speeds.len());
                self.say(&format!("{round:<12} {each} images/s per device, {total} in total"));
            }
            _ => {}
        }
    }

    fn finish(&mut self) -> Result<()> {
        let devices = self.devices;
        let report = Report {
            device: self.device.clone(),
            devices,
            batch_size: self.rounds.batch_size,
            warm_up: self.rounds.warm_up as usize,
            rounds: self.speeds.len(),
            round_batches: self.round_batches,
            per_device: Estimate::of(&self.speeds.iter().map(|speed| speed / devices as f64).collect::<Vec<_>>()),
            total: Estimate::of(&self.speeds),
            speeds: self.speeds.clone(),
        };
        if self.flags.json {
            return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?);
        }
        self.say(&summary("Per device", &report.per_device));
        self.say(&summary(&format!("Total on {devices}"), &report.total));
        Ok(std::mem::replace(&mut self.output, Ok(()))?)
    }
}

fn summary(name: &str, &Estimate { mean, margin, spread }: &Estimate) -> String {
    let [shown, margin, spread] = [Some(mean), margin, spread].map(|value| value.map(|value| figure(value, mean)));
    let shown = shown.unwrap_or_default();
    match margin.zip(spread) {
        Some((margin, spread)) => {
            format!("{name:<12} {shown} ± {margin} images/s (95% interval), ± {spread} (1.96 deviations)")
        }
        None => format!("{name:<12} {shown} images/s"),
    }
}

/// Writes a value with the decimals that give `speed` at least three digits.
fn figure(value: f64, speed: f64) -> String {
    match (2.0 - speed.log10().floor()).clamp(0.0, 6.0) as usize {
        0 => HumanCount(value.round() as u64).to_string(),
        decimals => format!("{value:.decimals$}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_devices_keep_their_digits() {
        assert_eq!(
            [21_840.4, 268.2, 11.24, 3.146, 0.053_33].map(|speed| figure(speed, speed)),
            ["21,840", "268", "11.2", "3.15", "0.0533"]
        );
    }
}
