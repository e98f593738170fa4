//! `digit-derby doctor`: the checks of each kind of device, with the cure for what fails.

use std::io::{self, Write};

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use derby_engine_torch::{Check, Status};
use serde::Serialize;

use super::exit::Exit;
use super::flags::ProbeFlags;
use crate::host::devices::DeviceKind;
use crate::host::doctor::{self, Diagnosis};
use crate::host::text::printable;

#[derive(Args)]
pub(super) struct DoctorFlags {
    /// Check only these kinds, and fail if they are absent
    #[arg(value_name = "KIND")]
    kinds: Vec<DeviceKind>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    probe: ProbeFlags,
}

impl ValueEnum for DeviceKind {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.stem()))
    }
}

#[derive(Serialize)]
struct Line {
    kind: &'static str,
    #[serde(flatten)]
    check: Check,
}

pub(super) fn run(flags: &DoctorFlags) -> Result<Exit> {
    let mut exit = Exit::Finished;
    let mut lines = Vec::new();
    for Diagnosis { kind, is_expected, checks } in doctor::diagnose(&flags.kinds, &flags.probe.settings()) {
        if checks.iter().any(|check| check.status == Status::Failed) {
            exit = Exit::Failed;
        }
        if !flags.json {
            show(kind.stem(), &checks, is_expected)?;
        }
        lines.extend(checks.into_iter().map(|check| Line { kind: kind.stem(), check }));
    }
    if flags.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&lines)?)?;
    }
    Ok(exit)
}

fn show(kind: &str, checks: &[Check], is_expected: bool) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{kind}{}", if is_expected { "" } else { " (not on this machine)" })?;
    for Check { layer, status, finding, cure, .. } in checks {
        let mark = match status {
            Status::Ok => "ok",
            _ if !is_expected => "absent",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
            _ => "unknown",
        };
        writeln!(out, "  {mark:<8}{layer:<12}{}", printable(finding))?;
        if !cure.is_empty() && *status != Status::Ok {
            writeln!(out, "{:22}{}", "", printable(cure))?;
        }
    }
    Ok(())
}
