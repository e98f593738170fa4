//! `digit-derby doctor`: each layer between a card and a run, from the lowest up, with the cure for what fails.

mod host;

use std::io::{self, Write};
use std::sync::mpsc;

use anyhow::Result;
use derby_engine_torch::{Check, Status};
use derby_protocol::Device;
use derby_training::Trial;
use serde::Serialize;

use crate::cli::{DoctorOptions, ProbeOptions};
use crate::devices::{self, Family, Finding};
use crate::engines::{NativeEngine, Setup};
use crate::exit::Exit;
use crate::terminal::printable;

#[derive(Serialize)]
struct Line {
    kind: &'static str,
    #[serde(flatten)]
    check: Check,
}

pub(crate) fn doctor(options: &DoctorOptions) -> Result<Exit> {
    let families = if options.kinds.is_empty() { &Family::ALL[..] } else { &options.kinds };
    let (mut exit, mut lines) = (Exit::Finished, Vec::new());
    for finding in devices::survey(families, &options.probe) {
        let (kind, cards) = (finding.family.stem(), host::checks(finding.family));
        // PyTorch's usual build has CUDA in it, which says nothing about the host.
        let has_software = finding.probe.installed && finding.family != Family::Cuda;
        let is_expected =
            cards.is_some() || has_software || !finding.probe.cards.is_empty() || !options.kinds.is_empty();
        let mut checks = examine(&finding, cards, &options.probe);
        if !is_expected {
            checks
                .iter_mut()
                .filter(|check| check.status == Status::Failed)
                .for_each(|check| check.status = Status::Warning);
        }
        if checks.iter().any(|check| check.status == Status::Failed) {
            exit = Exit::Failed;
        }
        if !options.json {
            show(kind, &checks, is_expected)?;
        }
        lines.extend(checks.into_iter().map(|check| Line { kind, check }));
    }
    if options.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&lines)?)?;
    }
    Ok(exit)
}

fn examine(finding: &Finding, cards: Option<Vec<Check>>, options: &ProbeOptions) -> Vec<Check> {
    let Finding { family, probe } = finding;
    let mut checks = cards.unwrap_or_else(|| match family {
        Family::Hpu | Family::Cuda | Family::Ve if probe.cards.is_empty() => {
            vec![Check::new(
                "card",
                Status::Warning,
                "No card was seen.",
                "On a cluster, run this on a node that has one.",
            )]
        }
        _ => Vec::new(),
    });
    if *family == Family::Ve {
        checks.extend(host::ve_jobs());
    }
    checks.extend(probe.checks.iter().cloned());
    if checks.iter().all(|check| check.status != Status::Failed) {
        let failed = |(device, problem): (Device, String)| {
            Check::new("card", Status::Failed, format!("{}: {problem}", device.id), "")
        };
        checks.extend(finding.unavailable().into_iter().map(failed));
    }
    checks.extend(finding.usable().map(|device| short_run(device, options)));
    if *family == Family::Cuda && finding.usable().count() > 1 {
        checks.push(options.python().check_copies(options.probe_timeout));
    }
    checks
}

/// On a thread, which is left behind if the device hangs.
fn short_run(device: Device, options: &ProbeOptions) -> Check {
    let name = format!("{}, {}", device.id, crate::terminal::hardware(&device));
    let (setup, (answer, answered)) = (Setup::new(options.python()), mpsc::channel());
    std::thread::spawn(move || {
        let trial = Trial::default();
        answer.send(pollster::block_on(async {
            trial.verify(&mut NativeEngine::open(&trial.plan, &trial.data, device, &setup).await?).await
        }))
    });
    // A vendor's compiler takes longer than its probe.
    let limit = 5 * options.probe_timeout;
    match answered.recv_timeout(limit) {
        Ok(Ok(())) => Check::new("run", Status::Ok, format!("{name}: a short run gave the expected losses."), ""),
        Ok(Err(error)) => Check::new("run", Status::Failed, format!("{name}: {error}"), ""),
        Err(_) => {
            let finding = format!("{name}: a short run did not end within {} s.", limit.as_secs());
            Check::new("run", Status::Failed, finding, "Check the driver's log, or raise --probe-timeout.")
        }
    }
}

fn show(kind: &str, checks: &[Check], is_expected: bool) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{kind}{}", if is_expected { "" } else { " (not on this machine)" })?;
    for Check { layer, status, finding, cure, .. } in checks {
        let mark = match status {
            Status::Ok => "ok",
            _ if !is_expected => "absent",
            Status::Warning => "warning",
            _ => "FAILED",
        };
        writeln!(out, "  {mark:<8}{layer:<12}{}", printable(finding))?;
        if !cure.is_empty() && *status != Status::Ok {
            writeln!(out, "{:22}{}", "", printable(cure))?;
        }
    }
    Ok(())
}
