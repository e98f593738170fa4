//! `digit-derby devices`: what can train on this machine, or on agents.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use derby_protocol::wire::{Hello, Queue};
use derby_protocol::{Device, Precision};
use serde::Serialize;

use super::exit::Exit;
use super::flags::ProbeFlags;
use super::{runtime, terminal};
use crate::client::{self, Connection};
use crate::host::devices::{self, DeviceKind, Finding};
use crate::host::text::printable;

#[derive(Args)]
pub(super) struct DevicesFlags {
    /// List an agent's devices and its nodes', given LINK, @FILE or NAME=LINK; may be repeated with names
    #[arg(long, value_name = "LINK", conflicts_with = "all")]
    agent: Vec<String>,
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
    #[serde(flatten)]
    queue: Option<Queue>,
}

pub(super) fn run(flags: &DevicesFlags) -> Result<Exit> {
    if !flags.agent.is_empty() {
        return runtime::block_on(on_agents(flags));
    }
    let findings = devices::survey(&DeviceKind::ALL, &flags.probe.settings());
    let mut out = io::stdout();
    let devices = devices::offered(&findings);
    let unavailable = findings.iter().flat_map(Finding::unavailable);
    if flags.json {
        let usable = devices.into_iter().map(|device| Entry { device, problem: None, queue: None });
        let others = unavailable.filter(|_| flags.all).map(|(device, problem)| Entry {
            device,
            problem: Some(problem),
            queue: None,
        });
        writeln!(out, "{}", serde_json::to_string(&usable.chain(others).collect::<Vec<_>>())?)?;
        return Ok(Exit::Finished);
    }
    let precisions = other_precisions(&devices);
    let rows = devices.into_iter().map(|device| {
        let hardware = devices::describe(&device);
        vec![device.id, device.engine, hardware]
    });
    writeln!(out, "{}{precisions}", terminal::table(&["ID", "ENGINE", "HARDWARE"], rows))?;
    for (index, (device, problem)) in unavailable.enumerate() {
        let heading = if index == 0 { "\nUnavailable (`digit-derby doctor` says more):\n" } else { "" };
        writeln!(out, "{heading}{:<10} {}", device.id, printable(&problem))?;
    }
    Ok(Exit::Finished)
}

/// The IDs are those that `--lane` takes, if the agents have names.
async fn on_agents(flags: &DevicesFlags) -> Result<Exit> {
    let mut entries = Vec::new();
    for (name, link) in flags.agent.iter().map(|argument| client::split_name(argument)) {
        let status = async {
            let link = client::read_link(link)?;
            anyhow::Ok(Connection::open(&link, Hello::new(&link.token, client::identity())).await?.1.status)
        };
        let status = status.await.with_context(|| name.map_or("--agent".into(), |name| format!("agent {name}")))?;
        for (index, mut device) in status.devices.into_iter().enumerate() {
            device.id = name.map(|name| format!("{name}/")).unwrap_or_default() + &device.id;
            entries.push(Entry { device, problem: None, queue: status.queues.get(index).copied() });
        }
    }
    let rows = entries.iter().map(|Entry { device, queue, .. }| {
        let queue = match queue.unwrap_or_default() {
            Queue { busy: false, waiting: 0, .. } => "free".into(),
            Queue { waiting: 0, .. } => "busy".into(),
            Queue { waiting, .. } => format!("busy, {waiting} waiting"),
        };
        vec![device.id.clone(), device.engine.clone(), devices::describe(device), queue]
    });
    let text = match () {
        () if flags.json => serde_json::to_string(&entries)?,
        () if entries.is_empty() => "No device is on offer until a node joins.".into(),
        () => {
            terminal::table(&["ID", "ENGINE", "HARDWARE", "QUEUE"], rows)
                + &other_precisions(entries.iter().map(|entry| &entry.device))
        }
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(Exit::Finished)
}

/// Returns a paragraph with the IDs that choose a precision other than float32, if there are any.
fn other_precisions<'a>(devices: impl IntoIterator<Item = &'a Device>) -> String {
    let ids = devices.into_iter().filter(|device| device.precision().is_exact()).flat_map(|device| {
        let offered = Precision::ALL.into_iter().filter(|&precision| !precision.is_exact() && device.offers(precision));
        offered
            .map(|precision| precision.label(&device.id) + if device.emulates(precision) { " (emulated)" } else { "" })
    });
    let list = ids.reduce(|all, id| format!("{all}, {id}"));
    list.map(|list| format!("\n\nIn other precisions: {}", printable(&list))).unwrap_or_default()
}
