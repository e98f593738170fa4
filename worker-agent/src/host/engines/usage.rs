//! How hard the device of one of our own engines is working. PyTorch's ranks measure their own.

use std::time::Instant;

use derby_protocol::Device;
use derby_protocol::event::DeviceUsage;
use nvml_wrapper::Nvml;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::host::machine;

/// A meter of one device's utilisation and memory.
pub(crate) struct Meter {
    device: String,
    sensor: Sensor,
}

enum Sensor {
    /// The system's counters, with the time of the last reading, and this process's CPU milliseconds then.
    Cpu(Box<System>, Instant, u64),
    /// NVIDIA's library, with the card's PCI address.
    Nvidia(Box<Nvml>, String),
    /// Other vendors' GPUs have no common interface for this.
    None,
}

impl Meter {
    pub(crate) fn new(device: &Device) -> Self {
        let sensor = match (device.hardware.as_str(), device.hardware.strip_prefix("pci-")) {
            ("cpu", _) => System::new().ok().map(|system| Sensor::Cpu(Box::new(system), Instant::now(), 0)),
            (_, Some(address)) => Nvml::init().ok().map(|nvml| Sensor::Nvidia(Box::new(nvml), address.into())),
            _ => None,
        };
        Self { device: device.id.clone(), sensor: sensor.unwrap_or(Sensor::None) }
    }

    /// Returns the bytes that are free on the card, if its vendor's library tells.
    pub(crate) fn free_card_memory(&self) -> Option<u64> {
        let Sensor::Nvidia(nvml, address) = &self.sensor else { return None };
        Some(nvml.device_by_pci_bus_id(address.as_str()).ok()?.memory_info().ok()?.free)
    }

    /// Measures the device now. On a CPU, the utilisation is that since the last reading.
    pub(crate) fn read(&mut self) -> Option<DeviceUsage> {
        let mut usage = DeviceUsage::default();
        usage.device.clone_from(&self.device);
        match &mut self.sensor {
            Sensor::Cpu(system, then, spent) => {
                let id = sysinfo::get_current_pid().ok()?;
                let wanted = ProcessRefreshKind::nothing().with_cpu().with_memory().without_tasks();
                system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
                system.refresh_memory();
                let process = system.process(id)?;
                let busy = process
                    .accumulated_cpu_time()
                    .saturating_sub(std::mem::replace(spent, process.accumulated_cpu_time()));
                let possible =
                    std::mem::replace(then, Instant::now()).elapsed().as_secs_f64() * machine::cores().get() as f64;
                usage.utilisation = Some(((busy as f64 / possible / 10.0).round() / 100.0).min(1.0));
                usage.memory_bytes = Some(process.memory());
                usage.memory_total_bytes = Some(system.total_memory());
            }
            Sensor::Nvidia(nvml, address) => {
                let card = nvml.device_by_pci_bus_id(address.as_str()).ok()?;
                usage.utilisation = card.utilization_rates().ok().map(|rates| f64::from(rates.gpu) / 100.0);
                (usage.memory_bytes, usage.memory_total_bytes) =
                    card.memory_info().ok().map(|memory| (memory.used, memory.total)).unzip();
            }
            Sensor::None => return None,
        }
        Some(usage)
    }
}
