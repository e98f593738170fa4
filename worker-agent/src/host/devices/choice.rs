//! From `--device` to the devices that a run may use.

use derby_protocol::{Device, DeviceId, Precision, SelectError};
use serde::{Deserialize, Serialize};

use super::kind::DeviceKind;
use super::offer::{all, each_at, find};
use super::survey::{Finding, ProbeSettings, glance, survey};
use crate::host::error::BadInput;

/// The devices that a run may take, with the reasons why it got no better one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choice {
    /// The first that opens gets the run. There is at least one.
    pub candidates: Vec<Device>,
    /// What was asked for, if the run is to say why it got something else.
    asked: Option<String>,
    /// The better devices that could not be had, in words.
    passed_over: Vec<String>,
}

impl Choice {
    /// Returns the choice of just this device.
    pub(crate) fn only(device: Device) -> Self {
        Self { candidates: vec![device], asked: None, passed_over: Vec::new() }
    }

    /// Notes that a device could not be had, and why.
    pub(crate) fn pass_over(&mut self, device: &Device, cause: &str) {
        self.passed_over.push(format!("{}: {cause}", device.id));
    }

    /// Says why the run has this device, or returns `None` if it is the one that was named.
    pub(crate) fn explain(&self, taken: &Device) -> Option<String> {
        let id = &taken.id;
        let others = self.passed_over.join(" ");
        let opening = match self.asked.as_deref()? {
            "auto" => format!("auto chose {id}, the first usable of HPU, CUDA, VE, a hardware GPU and the CPU."),
            asked if asked.starts_with("auto@") => {
                format!("auto chose {id}, the first usable of HPU, CUDA and torch-cpu that has that precision.")
            }
            _ if others.is_empty() => return None,
            asked => format!("Fell back from {asked} to {id}."),
        };
        Some(format!("{opening} {others}").trim().into())
    }
}

/// Probes only the kinds that can matter, so that `--device cpu` starts no other process.
pub(crate) fn choose(id: &str, allow_fallback: bool, settings: &ProbeSettings) -> Result<Choice, BadInput> {
    let mut choice = Choice { candidates: Vec::new(), asked: Some(id.into()), passed_over: Vec::new() };
    let (plain, precision) = Precision::split(id);
    let Some(kind) = DeviceKind::of(id) else {
        if plain != "auto" {
            return find(&all(settings), id).map(Choice::only);
        }
        if precision.is_exact() {
            choice.asked = Some(plain.into());
            add_fallbacks(&mut choice, &survey(&down_to_cpu(DeviceKind::Hpu), settings));
        } else {
            let kinds = [DeviceKind::Hpu, DeviceKind::Cuda, DeviceKind::TorchCpu, DeviceKind::Cpu];
            add_fallbacks(&mut choice, &survey(&kinds, settings));
            choice.candidates = each_at(&choice.candidates, precision)?;
        }
        return Ok(choice);
    };
    let findings = if allow_fallback { survey(&down_to_cpu(kind), settings) } else { vec![glance(kind, settings)] };
    let usable: Vec<_> = findings.iter().flat_map(Finding::usable).collect();
    match Device::select(&usable, id) {
        Ok(device) => choice.candidates.push(device),
        Err(SelectError::Missing(missing)) if DeviceId::parse(id).is_ok() => {
            let cause = why_missing(&findings[0], &missing);
            if !allow_fallback {
                return Err(BadInput(format!(
                    "there is no device {missing:?}. {cause} `digit-derby devices` lists the others, and --allow-fallback takes the next."
                )));
            }
            choice.passed_over.push(format!("{missing}: {cause}"));
        }
        Err(SelectError::Missing(_)) => return find(&all(settings), id).map(Choice::only),
        Err(error) => return Err(BadInput(error.to_string())),
    }
    if allow_fallback {
        let named = choice.candidates.first().cloned();
        let mut rest = Choice { candidates: Vec::new(), asked: None, passed_over: Vec::new() };
        add_fallbacks(&mut rest, &findings);
        // A fallback keeps the precision if it can.
        let rest = rest.candidates.into_iter().map(|device| device.at(precision).unwrap_or(device));
        choice.candidates.extend(rest.filter(|device| Some(device) != named.as_ref()));
    }
    Ok(choice)
}

fn down_to_cpu(first: DeviceKind) -> Vec<DeviceKind> {
    let later = DeviceKind::ALL.into_iter().filter(|&kind| kind > first && kind < DeviceKind::Cpu);
    let mut kinds: Vec<_> = [first].into_iter().chain(later).chain([DeviceKind::Cpu]).collect();
    kinds.dedup();
    kinds
}

/// Adds the usable hardware as candidates. A kind of which the host has no trace needs no excuse.
fn add_fallbacks(choice: &mut Choice, findings: &[Finding]) {
    for finding in findings {
        let (emulated, real): (Vec<_>, Vec<_>) = finding.usable().partition(|device| device.software);
        if choice.candidates.is_empty() && real.is_empty() && finding.probe.installed {
            finding.unavailable().iter().for_each(|(device, problem)| choice.pass_over(device, problem));
            emulated.iter().for_each(|device| choice.pass_over(device, "It is a software GPU."));
        }
        choice.candidates.extend(real);
    }
}

fn why_missing(finding: &Finding, id: &str) -> String {
    let mut unavailable = finding.unavailable().into_iter();
    match unavailable.find(|(device, _)| device.id == id || finding.probe.cards.is_empty()) {
        Some((_, problem)) => problem,
        None => {
            let ids: Vec<_> = finding.probe.cards.iter().map(|card| card.device.id.as_str()).collect();
            format!("This machine has {}.", ids.join(", "))
        }
    }
}
