//! Looks for each kind of device. Whatever loads a driver does so in a process of its own, with a time limit.

use std::time::Duration;

use derby_engine_cpu::CpuEngine;
use derby_engine_torch::{Card, Check, Kind, Probe, Python, Status};
use derby_protocol::Device;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::{default_threads, gpu};
use crate::cli::ProbeOptions;
use crate::machine;

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Family {
    Hpu,
    Cuda,
    Ve,
    Gpu,
    Cpu,
    TorchCpu,
}

impl Family {
    /// In the order in which `auto` tries them. It never gets past the CPU.
    pub(crate) const ALL: [Self; 6] = [Self::Hpu, Self::Cuda, Self::Ve, Self::Gpu, Self::Cpu, Self::TorchCpu];

    pub(crate) fn of(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| id.split(':').next() == Some(family.stem()))
    }

    pub(crate) fn stem(self) -> &'static str {
        self.torch().map_or(if self == Self::Gpu { "gpu" } else { "cpu" }, Kind::stem)
    }

    pub(crate) fn torch(self) -> Option<Kind> {
        match self {
            Self::Hpu => Some(Kind::Hpu),
            Self::Cuda => Some(Kind::Cuda),
            Self::Ve => Some(Kind::Ve),
            Self::TorchCpu => Some(Kind::Cpu),
            Self::Gpu | Self::Cpu => None,
        }
    }

    fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::TorchCpu)
    }
}

pub(crate) struct Finding {
    pub family: Family,
    /// Its cards' devices are complete.
    pub probe: Probe,
}

impl Finding {
    pub(crate) fn usable(&self) -> impl Iterator<Item = Device> {
        self.usable_cards().map(|card| card.device.clone())
    }

    pub(crate) fn usable_indices(&self) -> Vec<usize> {
        self.usable_cards().map(|card| card.index).collect()
    }

    /// Each card that cannot train, or the kind itself if it has no card, with the cause and the cure.
    pub(crate) fn unavailable(&self) -> Vec<(Device, String)> {
        if self.probe.cards.is_empty() {
            let failure = self.probe.checks.iter().find(|check| check.status == Status::Failed);
            let problem =
                failure.map_or("No card was found.".into(), |check| format!("{} {}", check.finding, check.cure));
            return vec![(Device::new(self.family.stem(), "", ""), problem.trim().into())];
        }
        let cards = self.probe.cards.iter().filter(|card| !card.problem.is_empty());
        cards.map(|card| (card.device.clone(), card.problem.clone())).collect()
    }

    fn usable_cards(&self) -> impl Iterator<Item = &Card> {
        self.probe.cards.iter().filter(|card| card.problem.is_empty())
    }
}

/// Probes the kinds side by side.
pub(crate) fn survey(families: &[Family], options: &ProbeOptions) -> Vec<Finding> {
    std::thread::scope(|scope| {
        let probes: Vec<_> =
            families.iter().map(|&family| scope.spawn(move || find(family, Python::probe, options))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()).collect()
    })
}

/// For a run on a device of this kind that its user has named.
pub(super) fn glance(family: Family, options: &ProbeOptions) -> Finding {
    find(family, Python::glance, options)
}

fn find(family: Family, probe: fn(&Python, Kind, Duration) -> Probe, options: &ProbeOptions) -> Finding {
    let mut probe = match family.torch() {
        Some(kind) => probe(&options.python(), kind, options.probe_timeout),
        None if family == Family::Gpu => own_engine(gpu::probe(options.probe_timeout)),
        None => own_engine(Ok(vec![CpuEngine::describe(Device::default(), default_threads())])),
    };
    for Card { index, device, .. } in &mut probe.cards {
        device.host = machine::id();
        device.id = if family.is_cpu() { family.stem().into() } else { format!("{}:{index}", family.stem()) };
        if family.is_cpu() {
            (device.name, device.hardware) = (cpu_name(), "cpu".into());
        }
        if family.torch().is_some() {
            device.engine = "pytorch".into();
        }
    }
    Finding { family, probe }
}

fn own_engine(found: Result<Vec<Device>, Check>) -> Probe {
    let mut probe = Probe::default();
    probe.checks.extend(found.clone().err());
    for (index, device) in found.into_iter().flatten().enumerate() {
        let mut card = Card::default();
        (card.index, card.device, probe.installed) = (index, device, true);
        probe.cards.push(card);
    }
    probe
}

fn cpu_name() -> String {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().trim()).find(|brand| !brand.is_empty());
    brand.map_or_else(|| format!("{} CPU", std::env::consts::ARCH), str::to_owned)
}
