//! What can train on this machine.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_engine_cpu::CpuEngine;
use derby_protocol::Device;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::exit::{BadInput, Exit};
use crate::{machine, terminal};

pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// The best comes first.
pub(crate) fn all() -> Vec<Device> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().trim()).find(|brand| !brand.is_empty());
    let mut cpu =
        Device::new("cpu", brand.map_or_else(|| format!("{} CPU", std::env::consts::ARCH), str::to_owned), "");
    (cpu.host, cpu.hardware) = (machine::id(), "cpu".into());
    vec![CpuEngine::describe(cpu, cores())]
}

pub(crate) fn find(devices: &[Device], id: &str) -> Result<Device, BadInput> {
    devices.iter().find(|device| id == "auto" || device.id == id).cloned().ok_or_else(|| {
        let ids: Vec<_> = devices.iter().map(|device| device.id.as_str()).collect();
        let cure = if ids.is_empty() {
            "none is on offer until a node joins".into()
        } else {
            format!("use {} or auto", ids.join(", "))
        };
        BadInput(format!("there is no device {id:?}; {cure}"))
    })
}

pub(crate) fn list(json: bool) -> Result<Exit> {
    let (devices, mut out) = (all(), io::stdout());
    if json {
        writeln!(out, "{}", serde_json::to_string(&devices)?)?;
    } else {
        let rows = devices
            .into_iter()
            .map(|device| vec![device.id, device.engine, format!("{} ({})", device.name, device.detail)]);
        writeln!(out, "{}", terminal::table(&["ID", "ENGINE", "HARDWARE"], rows))?;
    }
    Ok(Exit::Finished)
}
