//! What can train on this machine.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_engine_cpu::CpuEngine;
use derby_protocol::Device;
use sha2::{Digest, Sha256};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::exit::{BadInput, Exit};

pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// The best comes first.
pub(crate) fn all() -> Vec<Device> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().trim()).find(|brand| !brand.is_empty());
    let mut cpu =
        Device::new("cpu", brand.map_or_else(|| format!("{} CPU", std::env::consts::ARCH), str::to_owned), "");
    (cpu.host, cpu.hardware) = (host_id(), "cpu".into());
    vec![CpuEngine::describe(cpu, cores())]
}

pub(crate) fn find(devices: &[Device], id: &str) -> Result<Device, BadInput> {
    devices.iter().find(|device| id == "auto" || device.id == id).cloned().ok_or_else(|| {
        let ids: Vec<_> = devices.iter().map(|device| device.id.as_str()).collect();
        BadInput(format!("this machine has no device {id:?}; use {} or auto", ids.join(", ")))
    })
}

pub(crate) fn list(json: bool) -> Result<Exit> {
    let (devices, mut out) = (all(), io::stdout());
    if json {
        writeln!(out, "{}", serde_json::to_string(&devices)?)?;
    } else {
        writeln!(out, "{:<8}{:<12}HARDWARE", "ID", "ENGINE")?;
        for Device { id, engine, name, detail, .. } in devices {
            writeln!(out, "{id:<8}{engine:<12}{name} ({detail})")?;
        }
    }
    Ok(Exit::Finished)
}

/// Hashed, because events are made to be shared. Cloned machines have one machine ID, so the name counts too.
fn host_id() -> String {
    let machine = std::fs::read("/etc/machine-id").unwrap_or_default();
    let hash = Sha256::new().chain_update(machine).chain_update(System::host_name().unwrap_or_default());
    hex::encode(&hash.finalize()[..8])
}
