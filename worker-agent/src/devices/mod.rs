//! What can train on this machine, and which of it a command means.

mod choice;
pub(crate) mod gpu;
mod survey;

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_protocol::{Device, SelectError};
use serde::Serialize;

pub(crate) use self::choice::{Choice, choose};
pub(crate) use self::survey::{Family, Finding, survey};
use crate::cli::{DevicesOptions, ProbeOptions};
use crate::exit::{BadInput, Exit};
use crate::terminal;

pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// The CPU threads of a run that has no `--threads`.
pub(crate) fn default_threads() -> NonZeroUsize {
    openmp_threads().unwrap_or_else(cores)
}

/// The limit in `OMP_NUM_THREADS`, which is how sites and users keep programs to their share of a node.
pub(crate) fn openmp_threads() -> Option<NonZeroUsize> {
    // A list gives a number for each level of nesting.
    let threads: NonZeroUsize = std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok()?;
    Some(threads.min(cores()))
}

/// The best comes first, and then, for each kind that has several, all of them as a team.
pub(crate) fn all(options: &ProbeOptions) -> Vec<Device> {
    offered(&survey(&Family::ALL, options))
}

fn offered(findings: &[Finding]) -> Vec<Device> {
    let mut devices: Vec<_> = findings.iter().flat_map(Finding::usable).collect();
    devices.sort_by_key(|device| device.software);
    let teams = findings.iter().filter_map(|finding| {
        let indices = match finding.family {
            Family::TorchCpu => (0..cores().get().min(2)).collect(),
            _ => finding.usable_indices(),
        };
        Device::select(&devices, &team_id(finding.family.stem(), &indices)).ok().filter(|_| indices.len() > 1)
    });
    [devices.clone(), teams.collect()].concat()
}

pub(crate) fn team_id(stem: &str, indices: &[usize]) -> String {
    format!("{stem}:{}", indices.iter().map(usize::to_string).collect::<Vec<_>>().join("+"))
}

/// Among devices that are on offer, where `auto` is the first.
pub(crate) fn find(devices: &[Device], id: &str) -> Result<Device, BadInput> {
    let id = devices.first().filter(|_| id == "auto").map_or(id, |best| &best.id);
    Device::select(devices, id).map_err(|error| {
        let ids: Vec<_> = devices.iter().map(|device| device.id.as_str()).collect();
        // A bare kind is named as it was typed.
        let error = if matches!(error, SelectError::Missing(_)) && !id.contains(':') {
            SelectError::Missing(id.into())
        } else {
            error
        };
        BadInput(match error {
            SelectError::Missing(_) if ids.is_empty() => format!("{error}; none is on offer until a node joins"),
            SelectError::Missing(_) => format!("{error}; use {} or auto", ids.join(", ")),
            _ => error.to_string(),
        })
    })
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    device: Device,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

pub(crate) fn list(options: &DevicesOptions) -> Result<Exit> {
    let (findings, mut out) = (survey(&Family::ALL, &options.probe), io::stdout());
    let (devices, unavailable) = (offered(&findings), findings.iter().flat_map(Finding::unavailable));
    if options.json {
        let usable = devices.into_iter().map(|device| Entry { device, problem: None });
        let others =
            unavailable.filter(|_| options.all).map(|(device, problem)| Entry { device, problem: Some(problem) });
        writeln!(out, "{}", serde_json::to_string(&usable.chain(others).collect::<Vec<_>>())?)?;
        return Ok(Exit::Finished);
    }
    let rows = devices.into_iter().map(|device| {
        let hardware = terminal::hardware(&device);
        vec![device.id, device.engine, hardware]
    });
    writeln!(out, "{}", terminal::table(&["ID", "ENGINE", "HARDWARE"], rows))?;
    for (index, (device, problem)) in unavailable.enumerate() {
        let heading = if index == 0 { "\nUnavailable (`digit-derby doctor` says more):\n" } else { "" };
        writeln!(out, "{heading}{:<10} {}", device.id, terminal::printable(&problem))?;
    }
    Ok(Exit::Finished)
}
