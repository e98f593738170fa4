//! The energy that this machine's processors take, by RAPL, or an NVIDIA card, by NVML. PyTorch's cards measure their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use derby_protocol::Device;
use nvml_wrapper::Nvml;

use crate::host::platform;

/// Adds up a device's joules. It must be read every minute or so, since a processor's counter wraps around.
pub(crate) struct EnergyMeter {
    counters: Vec<Counter>,
    /// Each counter's latest reading.
    readings: Option<Vec<f64>>,
    /// The total, which is `None` once a reading has failed.
    joules: Option<f64>,
}

enum Counter {
    /// The folder of a processor's package, with the joules at which its counter wraps.
    Rapl(PathBuf, f64),
    /// NVIDIA's library, with the card's PCI address.
    NvidiaEnergy(Box<Nvml>, String),
    /// The same for a card before Volta, which tells only its power. It has the last sample's time, and the total then.
    NvidiaPower(Box<Nvml>, String, Instant, f64),
}

impl EnergyMeter {
    /// Returns `None` if the device has no counter that this process may read.
    pub(super) fn new(device: &Device) -> Option<Self> {
        let counters = match device.hardware.strip_prefix("pci-") {
            Some(address) => vec![Counter::nvidia(address)?],
            None if device.hardware == "cpu" => Counter::packages(&platform::system_root()),
            None => return None,
        };
        Self::of(counters)
    }

    fn of(counters: Vec<Counter>) -> Option<Self> {
        let mut meter = Self { counters, readings: None, joules: None };
        meter.restart();
        meter.readings.as_ref().is_some_and(|readings| !readings.is_empty()).then_some(meter)
    }

    /// Counts from now.
    pub(crate) fn restart(&mut self) {
        self.readings = self.counters.iter_mut().map(Counter::read).collect();
        self.joules = Some(0.0);
    }

    /// Returns the joules since the restart.
    pub(crate) fn read(&mut self) -> Option<f64> {
        let now = self.counters.iter_mut().map(Counter::read).collect();
        let before = std::mem::replace(&mut self.readings, now);
        let more = before.zip(self.readings.as_ref()).map(|(before, now)| {
            let steps = self.counters.iter().zip(before).zip(now);
            steps.map(|((counter, before), &now)| counter.between(before, now)).sum::<f64>()
        });
        self.joules = self.joules.zip(more).map(|(joules, more)| joules + more);
        self.joules
    }
}

impl Counter {
    /// Finds the packages. Their parts, the whole platform and a second interface to them are listed too, and would
    /// count twice.
    fn packages(root: &Path) -> Vec<Self> {
        let zones = fs::read_dir(root.join("sys/class/powercap")).into_iter().flatten().flatten();
        let zones = zones.filter(|zone| zone.file_name().to_string_lossy().starts_with("intel-rapl:"));
        let is_package =
            |zone: &PathBuf| fs::read_to_string(zone.join("name")).is_ok_and(|name| name.starts_with("package"));
        let counter = |zone: PathBuf| {
            let range = joules_in(&zone.join("max_energy_range_uj"))?;
            Some(Self::Rapl(zone, range))
        };
        zones.map(|zone| zone.path()).filter(is_package).map(counter).collect::<Option<_>>().unwrap_or_default()
    }

    fn nvidia(address: &str) -> Option<Self> {
        let nvml = Box::new(Nvml::init().ok()?);
        Some(match nvml.device_by_pci_bus_id(address).ok()?.total_energy_consumption() {
            Ok(_) => Self::NvidiaEnergy(nvml, address.into()),
            Err(_) => Self::NvidiaPower(nvml, address.into(), Instant::now(), 0.0),
        })
    }

    fn read(&mut self) -> Option<f64> {
        match self {
            Self::Rapl(zone, _) => joules_in(&zone.join("energy_uj")),
            Self::NvidiaEnergy(nvml, address) => {
                Some(nvml.device_by_pci_bus_id(address.as_str()).ok()?.total_energy_consumption().ok()? as f64 / 1e3)
            }
            Self::NvidiaPower(nvml, address, then, joules) => {
                let watts = f64::from(nvml.device_by_pci_bus_id(address.as_str()).ok()?.power_usage().ok()?) / 1e3;
                *joules += watts * std::mem::replace(then, Instant::now()).elapsed().as_secs_f64();
                Some(*joules)
            }
        }
    }

    fn between(&self, before: f64, now: f64) -> f64 {
        match self {
            Self::Rapl(_, range) if now < before => now + range - before,
            _ => now - before,
        }
    }
}

/// Reads a file that holds microjoules.
fn joules_in(file: &Path) -> Option<f64> {
    Some(fs::read_to_string(file).ok()?.trim().parse::<u64>().ok()? as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_package_counts_once_and_across_its_wrap() {
        let root = tempfile::tempdir().unwrap();
        let zones = [
            ("intel-rapl:0", "package-0"),
            ("intel-rapl:1", "package-1"),
            ("intel-rapl:0:0", "core"),
            ("intel-rapl:2", "psys"),
            ("intel-rapl-mmio:0", "package-0"),
        ];
        let set = |microjoules: &str| {
            for (zone, name) in zones {
                let zone = root.path().join("sys/class/powercap").join(zone);
                fs::create_dir_all(&zone).unwrap();
                for (file, text) in [("name", name), ("max_energy_range_uj", "100000000"), ("energy_uj", microjoules)] {
                    fs::write(zone.join(file), format!("{text}\n")).unwrap();
                }
            }
        };
        let meter = || EnergyMeter::of(Counter::packages(root.path()));
        assert!(meter().is_none());
        set("90000000");
        let mut running = meter().unwrap();
        for (counter, joules) in [("95000000", Some(10.0)), ("5000000", Some(30.0)), ("", None), ("6000000", None)] {
            set(counter);
            assert_eq!(running.read(), joules, "{counter}");
        }
        set("");
        assert!(meter().is_none());
    }
}
