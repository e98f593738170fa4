//! Looks for each kind of device. Whatever loads a driver does so in a process of its own, with a time limit.

use std::time::Duration;

use derby_engine_cpu::CpuEngine;
use derby_engine_torch::{Card, Check, Kind, Probe, Python, Status};
use derby_protocol::Device;

use super::gpu;
use super::kind::{DeviceKind, EngineKind};
use crate::host::machine;

/// How to look for devices.
#[derive(Clone)]
pub(crate) struct ProbeSettings {
    /// The interpreter that has PyTorch.
    pub python: Python,
    /// How long the search for one kind of device may take.
    pub timeout: Duration,
}

/// What was found of one kind of device.
pub(crate) struct Finding {
    pub kind: DeviceKind,
    /// The probe's answer, with each card's ID, host and engine filled in.
    pub probe: Probe,
}

impl Finding {
    /// Returns the devices that can train.
    pub(crate) fn usable(&self) -> impl Iterator<Item = Device> {
        self.usable_cards().map(|card| card.device.clone())
    }

    /// Returns the numbers of the cards that can train.
    pub(crate) fn usable_indices(&self) -> Vec<usize> {
        self.usable_cards().map(|card| card.index).collect()
    }

    /// Returns each card that cannot train, or the kind itself if it has no card, with the cause and the cure.
    pub(crate) fn unavailable(&self) -> Vec<(Device, String)> {
        if self.probe.cards.is_empty() {
            let failure = self.probe.checks.iter().find(|check| check.status == Status::Failed);
            let problem =
                failure.map_or("No card was found.".into(), |check| format!("{} {}", check.finding, check.cure));
            return vec![(Device::new(self.kind.stem(), "", ""), problem.trim().into())];
        }
        let cards = self.probe.cards.iter().filter(|card| !card.problem.is_empty());
        cards.map(|card| (card.device.clone(), card.problem.clone())).collect()
    }

    fn usable_cards(&self) -> impl Iterator<Item = &Card> {
        self.probe.cards.iter().filter(|card| card.problem.is_empty())
    }
}

/// Probes the kinds side by side.
pub(crate) fn survey(kinds: &[DeviceKind], settings: &ProbeSettings) -> Vec<Finding> {
    std::thread::scope(|scope| {
        let probes: Vec<_> =
            kinds.iter().map(|&kind| scope.spawn(move || find(kind, Python::probe, settings))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()).collect()
    })
}

/// Probes one kind in the quickest way, for a run whose user has named a device of that kind.
pub(super) fn glance(kind: DeviceKind, settings: &ProbeSettings) -> Finding {
    find(kind, Python::glance, settings)
}

fn find(kind: DeviceKind, probe: fn(&Python, Kind, Duration) -> Probe, settings: &ProbeSettings) -> Finding {
    let mut probe = match kind.engine() {
        EngineKind::Torch(torch_kind) => probe(&settings.python, torch_kind, settings.timeout),
        EngineKind::Gpu => own_engine(gpu::probe(settings.timeout)),
        EngineKind::Cpu => own_engine(Ok(vec![CpuEngine::describe(Device::default(), machine::default_threads())])),
    };
    for Card { index, device, .. } in &mut probe.cards {
        device.host = machine::id();
        device.id = if kind.is_cpu() { kind.stem().into() } else { format!("{}:{index}", kind.stem()) };
        if kind.is_cpu() {
            device.name = machine::cpu_name();
            device.hardware = "cpu".into();
        }
        if matches!(kind.engine(), EngineKind::Torch(_)) {
            device.engine = "pytorch".into();
        }
    }
    Finding { kind, probe }
}

fn own_engine(found: Result<Vec<Device>, Check>) -> Probe {
    let mut probe = Probe::default();
    probe.checks.extend(found.clone().err());
    for (index, device) in found.into_iter().flatten().enumerate() {
        let mut card = Card::default();
        card.index = index;
        card.device = device;
        probe.installed = true;
        probe.cards.push(card);
    }
    probe
}
