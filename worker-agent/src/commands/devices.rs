//! `digit-derby devices`: what can train on this machine.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use derby_protocol::Device;
use serde::Serialize;

use super::exit::Exit;
use super::flags::ProbeFlags;
use super::terminal;
use crate::host::devices::{self, DeviceKind, Finding};
use crate::host::text::printable;

#[derive(Args)]
pub(super) struct DevicesFlags {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// With --json, include the unavailable devices, each with its `problem`
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    probe: ProbeFlags,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    device: Device,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

pub(super) fn run(flags: &DevicesFlags) -> Result<Exit> {
    let findings = devices::survey(&DeviceKind::ALL, &flags.probe.settings());
    let mut out = io::stdout();
    let devices = devices::offered(&findings);
    let unavailable = findings.iter().flat_map(Finding::unavailable);
    if flags.json {
        let usable = devices.into_iter().map(|device| Entry { device, problem: None });
        let others =
            unavailable.filter(|_| flags.all).map(|(device, problem)| Entry { device, problem: Some(problem) });
        writeln!(out, "{}", serde_json::to_string(&usable.chain(others).collect::<Vec<_>>())?)?;
        return Ok(Exit::Finished);
    }
    let rows = devices.into_iter().map(|device| {
        let hardware = devices::describe(&device);
        vec![device.id, device.engine, hardware]
    });
    writeln!(out, "{}", terminal::table(&["ID", "ENGINE", "HARDWARE"], rows))?;
    for (index, (device, problem)) in unavailable.enumerate() {
        let heading = if index == 0 { "\nUnavailable (`digit-derby doctor` says more):\n" } else { "" };
        writeln!(out, "{heading}{:<10} {}", device.id, printable(&problem))?;
    }
    Ok(Exit::Finished)
}
