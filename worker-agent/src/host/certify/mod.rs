//! Takes a device through `doctor`, every conformance case and a fixed benchmark, and keeps its certificate.

mod conformance;

use std::time::SystemTime;

use anyhow::{Context, Result};
use derby_engine_torch::{Check, Status};
use derby_protocol::certification::{Certification, Checked, Stage};
use derby_protocol::race::LaneLog;
use derby_protocol::{Device, DeviceId, Event, EventKind, Record, repeats};
use derby_spec::{Spec, presets};
use serde_json::json;

use self::conformance::{CASES, Expected};
use super::devices::{DeviceKind, ProbeSettings};
use super::engines::Setup;
use super::library::Library;
use super::runner::{RunOptions, Runner};
use super::{certificates, doctor, record};

const BENCHMARK_RUNS: usize = 3;

/// A device has this many checks after those of `doctor`.
pub(crate) const RUNS: usize = CASES.len() + BENCHMARK_RUNS;

/// What certifying one device has shown.
pub(crate) struct Certified {
    pub certification: Certification,
    pub benchmark: Vec<LaneLog>,
}

/// Checks a device, and grants or revokes its certificate. `on_check` hears of each check as it ends.
pub(crate) async fn certify(device: &Device, probe: &ProbeSettings, on_check: impl Fn(&Checked)) -> Result<Certified> {
    let mut certification = Certification {
        lane: device.id.clone(),
        host: record::of_this_machine().name,
        device: device.name.clone(),
        imitation: device.stand_in || device.software,
        date: format!("{:.10}", humantime::format_rfc3339(SystemTime::now()).to_string()),
        tolerance: conformance::tolerance(device),
        checks: Vec::new(),
    };
    let tolerance = certification.tolerance;
    let mut note = |stage, name: &str, problem| {
        let check = Checked { stage, name: name.into(), problem };
        on_check(&check);
        certification.checks.push(check);
    };
    let mut benchmark = Vec::new();
    let diagnosis = diagnose(device, probe).await?;
    for check in &diagnosis {
        let problem = (check.status == Status::Failed).then(|| format!("{} {}", check.finding, check.cure));
        note(Stage::Doctor, &check.layer, problem.map(|problem| problem.trim().into()));
    }
    if diagnosis.iter().all(|check| check.status != Status::Failed) {
        for (name, spec, expected) in CASES {
            let expected: Expected = serde_json::from_str(expected)?;
            let run: Record = train(&Spec::read(spec)?, device, probe).await?.into_iter().collect();
            note(Stage::Conformance, name, failure(&run).or_else(|| expected.problem_with(&run, tolerance)));
        }
        for number in 1..=BENCHMARK_RUNS {
            let events = train(&benchmark_spec()?, device, probe).await?;
            let run = LaneLog::new(repeats::run_name(&device.id, number), false, events);
            note(Stage::Benchmark, &format!("run {number}"), failure(&run.record()));
            benchmark.push(run);
        }
    }
    let mut certified = Certified { certification, benchmark };
    certified.settle(device)?;
    Ok(certified)
}

impl Certified {
    /// Grants or revokes the certificate, and gives the benchmark's runs the label that the device has from now on.
    fn settle(&mut self, device: &Device) -> Result<()> {
        let events = self.benchmark.iter_mut().flat_map(|run| &mut run.events);
        let mut starts: Vec<_> = events
            .filter_map(|event| if let EventKind::Started(started) = &mut event.kind { Some(started) } else { None })
            .collect();
        // A run has opened the device, and so knows its software better than the probe did.
        let mut tested = device.clone();
        if let Some(host) = starts.first().and_then(|started| started.hosts.first()) {
            tested.driver.clone_from(&host.driver);
            tested.libraries.clone_from(&host.libraries);
        }
        match self.certification.has_passed() {
            true => certificates::grant(&tested, &self.certification.date)?,
            false => certificates::revoke(&tested)?,
        }
        certificates::label(&mut tested);
        for started in &mut starts {
            started.device.certified.clone_from(&tested.certified);
            started.device.caution.clone_from(&tested.caution);
        }
        Ok(())
    }
}

/// Returns the checks of the device's kind, without those that concern only other cards.
async fn diagnose(device: &Device, probe: &ProbeSettings) -> Result<Vec<Check>> {
    let kind = DeviceKind::of(&device.id).context("the device is of no known kind")?;
    let indices = DeviceId::parse(&device.id)?.indices.unwrap_or_default();
    let probe = probe.clone();
    let checks = tokio::task::spawn_blocking(move || {
        doctor::diagnose(&[kind], &probe).flat_map(|diagnosis| diagnosis.checks).collect::<Vec<_>>()
    });
    let is_its = |check: &Check| {
        // A finding on one card starts with its ID.
        let card = check.finding.strip_prefix(&format!("{}:", kind.stem()));
        match card.and_then(|rest| rest.split([',', ':']).next()?.parse().ok()) {
            Some(index) => indices.contains(&index),
            None => check.layer != "copy" || indices.len() > 1,
        }
    };
    Ok(checks.await?.into_iter().filter(is_its).collect())
}

/// Returns 300 steps of `lenet`. Files of different years and machines can be compared only while this stays as it is.
fn benchmark_spec() -> Result<Spec> {
    let mut spec = presets::named("lenet").context("there is no preset lenet")?.spec().to_value();
    spec["name"] = json!("certify");
    spec["epochs"] = json!(1);
    spec["data"] = json!({"train_limit": 19_200, "test_limit": 2000});
    Ok(Spec::read(spec.to_string())?)
}

/// Trains in a child process, so that a driver's crash costs one check.
async fn train(spec: &Spec, device: &Device, probe: &ProbeSettings) -> Result<Vec<Event>> {
    let setup = Setup::new(probe.python.clone());
    let (mut runner, mut reports) = Runner::new(vec![device.clone()], setup, Library::locate(None))?;
    runner.discard_blobs();
    runner.start("certify".into(), &device.id, spec.to_value(), RunOptions::default());
    let mut events = Vec::<Event>::new();
    while !events.last().is_some_and(|event| event.kind.is_closing()) {
        events.extend(reports.recv().await.context("the run vanished")?.events);
    }
    runner.shut_down().await;
    Ok(events)
}

fn failure(run: &Record) -> Option<String> {
    run.closing.as_ref()?.closing_message().map(str::to_owned)
}
