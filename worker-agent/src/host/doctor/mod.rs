//! Checks each layer between a card and a run, from the lowest up, and gives the cure for what fails.

mod system;

use std::sync::mpsc;
use std::time::Duration;

use derby_engine_torch::{Check, Status};
use derby_protocol::event::Finished;
use derby_protocol::lab::Measured;
use derby_protocol::{Device, Event, EventKind};
use derby_training::Trial;
use serde::{Deserialize, Serialize};

use crate::host::devices::{self, DeviceKind, Finding, ProbeSettings};
use crate::host::engines::{NativeEngine, Setup};

/// How long the search for one kind of device may take when a client has asked for it.
const REMOTE_TIMEOUT: Duration = Duration::from_secs(60);

/// What the checks of one kind of device have shown.
pub(crate) struct Diagnosis {
    pub kind: DeviceKind,
    /// Whether the kind was asked for, or the machine has some trace of it. If not, no check counts as failed.
    pub is_expected: bool,
    pub checks: Vec<Check>,
}

/// A [`Diagnosis`] as it travels, which may be of a kind that this build does not know.
#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    pub kind: String,
    pub is_expected: bool,
    pub checks: Vec<Check>,
}

impl From<Diagnosis> for Findings {
    fn from(Diagnosis { kind, is_expected, checks }: Diagnosis) -> Self {
        Self { kind: kind.stem().into(), is_expected, checks }
    }
}

/// Checks the kinds that were `asked` for, or all if none was. Each is checked when the iterator gets to it.
pub(crate) fn diagnose(asked: &[DeviceKind], settings: &ProbeSettings) -> impl Iterator<Item = Diagnosis> {
    let kinds = if asked.is_empty() { &DeviceKind::ALL[..] } else { asked };
    devices::survey(kinds, settings).into_iter().map(move |finding| {
        let cards = system::checks(finding.kind);
        // PyTorch's usual build has CUDA in it, which says nothing about the host.
        let has_software = finding.probe.installed && finding.kind != DeviceKind::Cuda;
        let is_expected = cards.is_some() || has_software || !finding.probe.cards.is_empty() || !asked.is_empty();
        let mut checks = examine(&finding, cards, settings);
        for check in checks.iter_mut().filter(|check| !is_expected && check.status == Status::Failed) {
            check.status = Status::Warning;
        }
        Diagnosis { kind: finding.kind, is_expected, checks }
    })
}

/// Does the same for a client, as a run with a `measured` event for each kind. It returns the closing event.
pub(crate) fn report(asked: &[String], setup: &Setup, mut emit: impl FnMut(Event)) -> EventKind {
    let asked: Vec<_> = asked.iter().filter_map(|stem| DeviceKind::of(stem)).collect();
    let settings = ProbeSettings { python: setup.python.clone(), timeout: REMOTE_TIMEOUT };
    let points = diagnose(&asked, &settings).map(|diagnosis| {
        let mut point = Measured::default();
        point.diagnosis = serde_json::to_value(Findings::from(diagnosis)).ok().map(Box::new);
        EventKind::Measured(point)
    });
    let closing = EventKind::Finished(Finished::default());
    points.chain([closing.clone()]).enumerate().for_each(|(seq, kind)| emit(Event::new(seq, kind)));
    closing
}

fn examine(finding: &Finding, cards: Option<Vec<Check>>, settings: &ProbeSettings) -> Vec<Check> {
    let Finding { kind, probe } = finding;
    let mut checks = cards.unwrap_or_default();
    if checks.is_empty() && probe.cards.is_empty() && system::has_own_cards(*kind) {
        let cure = "On a cluster, run this on a node that has one.";
        checks.push(Check::new("card", Status::Warning, "No card was seen.", cure));
    }
    if *kind == DeviceKind::Ve {
        checks.extend(system::ve_jobs());
    }
    checks.extend(probe.checks.iter().cloned());
    if checks.iter().all(|check| check.status != Status::Failed) {
        let failed = |(device, problem): (Device, String)| {
            Check::new("card", Status::Failed, format!("{}: {problem}", device.id), "")
        };
        checks.extend(finding.unavailable().into_iter().map(failed));
    }
    checks.extend(finding.usable().map(|device| short_run(device, settings)));
    if *kind == DeviceKind::Cuda && finding.usable().count() > 1 {
        checks.push(settings.python.check_copies(settings.timeout));
    }
    checks
}

/// Trains the trial on a device. It does so on a thread, which is left behind if the device hangs.
fn short_run(device: Device, settings: &ProbeSettings) -> Check {
    let name = format!("{}, {}", device.id, devices::describe(&device));
    let setup = Setup::new(settings.python.clone());
    let (answer, answered) = mpsc::channel();
    std::thread::spawn(move || {
        let trial = Trial::default();
        answer.send(pollster::block_on(async {
            trial.verify(&mut NativeEngine::open(&trial.plan, &trial.data, device, &setup).await?).await
        }))
    });
    // A vendor's compiler takes longer than its probe.
    let limit = 5 * settings.timeout;
    match answered.recv_timeout(limit) {
        Ok(Ok(())) => Check::new("run", Status::Ok, format!("{name}: a short run gave the expected losses."), ""),
        Ok(Err(error)) => Check::new("run", Status::Failed, format!("{name}: {error}"), ""),
        Err(_) => {
            let finding = format!("{name}: a short run did not end within {} s.", limit.as_secs());
            Check::new("run", Status::Failed, finding, "Check the driver's log, or raise --probe-timeout.")
        }
    }
}
