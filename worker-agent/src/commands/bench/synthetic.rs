//! A spec's warmed-up training speed on made-up data, with no evaluation.

use std::io::{self, Write};

use anyhow::Result;
use derby_dataset::Dataset;
use derby_lab::StepTimer;
use derby_protocol::Device;
use derby_spec::Plan;
use derby_training::{Engine, EngineError};
use indicatif::HumanCount;
use serde::Serialize;

use super::flags::BenchFlags;
use crate::commands::exit::Exit;
use crate::host::devices;
use crate::host::launch::{self, Leader};
use crate::host::runner::in_process;
use crate::host::text::printable;

const ROUNDS: usize = 10;

/// Student's t for 95% and `ROUNDS − 1` degrees of freedom.
const T_95: f64 = 2.262;

const ROUND_SECONDS: f64 = 0.25;

/// A measured speed, in images a second.
#[derive(Debug, PartialEq, Serialize)]
struct Estimate {
    mean: f64,
    /// Half the width of the 95% interval.
    margin: f64,
}

impl Estimate {
    fn of(speeds: [f64; ROUNDS]) -> Self {
        let mean = speeds.iter().sum::<f64>() / ROUNDS as f64;
        let variance = speeds.iter().map(|speed| (speed - mean).powi(2)).sum::<f64>() / (ROUNDS - 1) as f64;
        Self { mean, margin: T_95 * (variance / ROUNDS as f64).sqrt() }
    }
}

#[derive(Serialize)]
struct Report {
    device: Device,
    devices: usize,
    batch_size: usize,
    rounds: usize,
    per_device: Estimate,
    total: Estimate,
}

pub(super) fn run(flags: &BenchFlags, leader: Option<&Leader>) -> Result<Exit> {
    let plan = flags.input.read()?.plan;
    let (mut choice, setup) = launch::prepare(&flags.device, false, &flags.devices.settings(&flags.probe), leader)?;
    let data = Dataset::synthetic(&plan);
    let mut engine = pollster::block_on(in_process::open_first(&plan, &data, &mut choice, &setup))?;
    let speeds = pollster::block_on(measure(&plan, &mut engine))?;
    let devices = engine.ranks().len().max(1);
    let per_device = Estimate::of(speeds.map(|speed| speed / devices as f64));
    let total = Estimate::of(speeds);
    let report =
        Report { device: engine.device(), devices, batch_size: plan.batch_size(), rounds: ROUNDS, per_device, total };
    let mut out = io::stdout();
    if flags.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
        return Ok(Exit::Finished);
    }
    writeln!(out, "{}: {}", report.device.id, printable(&devices::describe(&report.device)))?;
    writeln!(out, "Global batch of {}, {ROUNDS} rounds after a warm-up, 95% interval", report.batch_size)?;
    for (name, Estimate { mean, margin }) in
        [("Per device".into(), report.per_device), (format!("Total on {devices}"), report.total)]
    {
        writeln!(
            out,
            "{name:<12} {} ± {} images/s",
            HumanCount(mean.round() as u64),
            HumanCount(margin.ceil() as u64)
        )?;
    }
    Ok(Exit::Finished)
}

async fn measure(plan: &Plan, engine: &mut impl Engine) -> Result<[f64; ROUNDS], EngineError> {
    let mut timer = StepTimer::warm(plan, engine, ROUND_SECONDS).await?;
    let mut speeds = [0.0; ROUNDS];
    for speed in &mut speeds {
        *speed = timer.round(engine).await?;
    }
    Ok(speeds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let Estimate { mean, margin } = Estimate::of([97.0, 103.0].repeat(5).try_into().unwrap());
        assert_eq!((mean, margin), (100.0, T_95));
    }
}
