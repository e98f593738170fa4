//! The record of this machine that every run carries.

use std::env::consts::{ARCH, OS};
use std::time::SystemTime;

use derby_protocol::event::Started;
use derby_protocol::{Device, HostRecord};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{certificates, machine};

/// Describes this machine as it is now, with no card.
pub(crate) fn of_this_machine() -> HostRecord {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = [System::long_os_version(), System::kernel_version().map(|kernel| format!("kernel {kernel}"))];
    let given_name = std::env::var("DERBY_NAME").ok().and_then(|name| machine::parse_name(&name).ok());
    let mut host = HostRecord::default();
    host.name = given_name.unwrap_or_else(machine::name);
    host.platform = format!("{OS} {ARCH}");
    host.system = system.into_iter().flatten().collect::<Vec<_>>().join(", ");
    host.processor = machine::cpu_name();
    host.cores = Some(machine::cores().get());
    host.memory_bytes = System::new_with_specifics(memory).ok().map(|system| system.total_memory());
    // Windows has none, and a new process's estimate of it is always 0.
    host.load = cfg!(unix).then(System::load_average).and_then(Result::ok).map(|load| load.one);
    host.version = env!("CARGO_PKG_VERSION").into();
    host.time = SystemTime::UNIX_EPOCH.elapsed().ok().map(|time| time.as_secs());
    host
}

/// Describes this machine, with the cards and the software of one of its devices.
pub(crate) fn of_device(device: &Device) -> HostRecord {
    let mut host = of_this_machine();
    host.cards =
        device.hardware.split('+').filter(|&hardware| hardware != "cpu").map(|_| device.name.clone()).collect();
    host.driver.clone_from(&device.driver);
    host.libraries.clone_from(&device.libraries);
    host
}

/// Gives a run's first event its hosts, which take over the device's versions, and says whether that is certified.
pub(crate) fn complete(started: &mut Started, hosts: Vec<HostRecord>) {
    // A certificate is for the cards of one machine.
    match hosts.len() {
        1 => certificates::label(&mut started.device),
        _ => started.device.certified.clear(),
    }
    started.device.driver.clear();
    started.device.libraries.clear();
    started.hosts = hosts;
}
