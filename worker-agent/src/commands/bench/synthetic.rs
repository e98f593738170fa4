//! A spec's warmed-up training speed on made-up data, with no evaluation.

use std::io::{self, Write};

use anyhow::Result;
use derby_dataset::Dataset;
use derby_lab::{StepTimer, timing_plan};
use derby_protocol::{Device, DeviceId};
use derby_spec::Plan;
use derby_training::{Engine, EngineError};
use indicatif::HumanCount;
use serde::Serialize;

use super::estimate::Estimate;
use super::flags::SyntheticFlags;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::devices::{self, Choice};
use crate::host::error::BadInput;
use crate::host::launch::{self, Leader};
use crate::host::runner::in_process;
use crate::host::text::printable;

/// A round has so many batches, as Horovod's has, unless they would take less than [`ROUND_SECONDS`].
const ROUND_BATCHES: usize = 10;

const ROUND_SECONDS: f64 = 0.25;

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
    let plan = bench.input.read()?.plan;
    let (mut choice, setup) = launch::prepare(&bench.device, false, &bench.devices.settings(&bench.probe), leader)?;
    let devices = count_devices(&choice, leader);
    let batch_size = flags.batch_size.map_or(plan.batch_size(), |each| (each as usize).saturating_mul(devices));
    let plan = timing_plan(plan.spec(), batch_size, plan.data().train)
        .map_err(|error| BadInput(format!("with a batch of {batch_size}: {error}")))?;
    let data = Dataset::synthetic(&plan);
    let mut engine = pollster::block_on(in_process::open_first(&plan, &data, &mut choice, &setup))?;

    // Standard output is one JSON value, or else the lines as they come.
    let say = |line: String| {
        if bench.json {
            terminal::note(&line);
            return Ok(());
        }
        writeln!(io::stdout(), "{line}")
    };
    let device = engine.device();
    say(format!("{}: {}", device.id, printable(&devices::describe(&device))))?;
    let each = batch_size.div_ceil(devices);
    let most = if batch_size.is_multiple_of(devices) { "" } else { "up to " };
    say(format!("Global batch of {batch_size}, {most}{each} for each device. Warm-up batches: {}", flags.warm_up))?;
    let mut timer = pollster::block_on(warm_up(flags, &plan, &mut engine))?;
    say(format!("Rounds: {}. Batches in each: {}", flags.rounds, timer.steps()))?;
    let mut speeds = Vec::new();
    for round in 1..=flags.rounds {
        let speed = pollster::block_on(timer.round(&mut engine))?;
        let [each, total] = [speed / devices as f64, speed].map(|shown| figure(shown, shown));
        say(format!("{:<12} {each} images/s per device, {total} in total", format!("Round {round}")))?;
        speeds.push(speed);
    }

    let report = Report {
        device: engine.device(),
        devices,
        batch_size,
        warm_up: flags.warm_up as usize,
        rounds: speeds.len(),
        round_batches: timer.steps(),
        per_device: Estimate::of(&speeds.iter().map(|speed| speed / devices as f64).collect::<Vec<_>>()),
        total: Estimate::of(&speeds),
        speeds,
    };
    if bench.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?;
    } else {
        say(summary("Per device", &report.per_device))?;
        say(summary(&format!("Total on {devices}"), &report.total))?;
    }
    Ok(Exit::Finished)
}

fn count_devices(choice: &Choice, leader: Option<&Leader>) -> usize {
    let listed = || DeviceId::parse(&choice.candidates[0].id).ok()?.indices.map(|indices| indices.len());
    leader.map(|leader| leader.launched.ranks).or_else(listed).unwrap_or(1)
}

/// Returns a timer whose rounds have their length.
async fn warm_up(flags: &SyntheticFlags, plan: &Plan, engine: &mut impl Engine) -> Result<StepTimer, EngineError> {
    let mut timer = StepTimer::new(plan, flags.round_batches.map_or(ROUND_BATCHES, |batches| batches as usize));
    let batches = flags.warm_up as usize;
    if batches > 0 {
        timer.seconds(engine, 1).await?;
    }
    // The first batch may compile, so only the others tell how long one takes.
    if batches > 1 {
        let batch_seconds = timer.seconds(engine, batches - 1).await? / (batches - 1) as f64;
        if flags.round_batches.is_none() && ROUND_BATCHES as f64 * batch_seconds < ROUND_SECONDS {
            timer.lengthen(engine, ROUND_SECONDS).await?;
        }
    }
    Ok(timer)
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
