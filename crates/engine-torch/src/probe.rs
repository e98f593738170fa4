//! What a host's PyTorch can reach. Each question gets a process of its own, so a crash or a hang costs only that answer.

use std::time::Duration;

use derby_process::AskError;
use derby_protocol::Device;
use derby_ranks::RankProgram;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::device::Kind;
use crate::python::{Python, last_output};
use crate::reply::Reply;

/// Says how a [`Check`] came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

/// Reports on one layer between a card and a run, such as the driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    pub layer: String,
    pub status: Status,
    pub finding: String,
    #[serde(default)]
    pub cure: String,
}

impl Check {
    /// Makes a check. `cure` is empty if there is nothing to do.
    pub fn new(layer: &str, status: Status, finding: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { layer: layer.into(), status, finding: finding.into(), cure: cure.into() }
    }
}

/// Describes one device that a probe has found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Card {
    pub index: usize,
    /// The probe leaves its ID, engine and host empty.
    #[serde(flatten)]
    pub device: Device,
    /// This says why it cannot train, and the cure. It is empty if it can.
    pub problem: String,
}

/// Holds what was found of one kind of device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Probe {
    /// There is some trace of the kind's software.
    pub installed: bool,
    /// These go from the lowest layer up.
    pub checks: Vec<Check>,
    #[serde(rename = "devices")]
    pub cards: Vec<Card>,
}

impl Python {
    /// Finds the devices of one kind, and checks each layer of software above them, within `limit`.
    pub fn probe(&self, kind: Kind, limit: Duration) -> Probe {
        self.ask_about(kind, false, limit)
    }

    /// Does the same as [`probe`](Self::probe), for a run that will open the device next.
    ///
    /// It does not import PyTorch just to find the CPU, which takes seconds.
    pub fn glance(&self, kind: Kind, limit: Duration) -> Probe {
        self.ask_about(kind, true, limit)
    }

    fn ask_about(&self, kind: Kind, hurried: bool, limit: Duration) -> Probe {
        let no_interpreter = |finding: &str| Probe {
            checks: vec![Check::new("interpreter", Status::Failed, finding, "")],
            ..Probe::default()
        };
        let no_bridge = |finding: String, cure: &str| Probe {
            installed: true,
            checks: vec![Check::new("bridge", Status::Failed, finding, cure)],
            cards: Vec::new(),
        };
        let request = json!({"op": "probe", "kind": kind, "ve_offload": self.ve_offload, "hurried": hurried});
        match self.command().ask(request.into(), limit) {
            Ok(reply) => match reply.header()["error"].as_str() {
                Some(error) => no_interpreter(error),
                None => reply.parse().unwrap_or_else(|error| no_bridge(error.to_string(), "")),
            },
            Err(AskError::NotStarted(error)) => no_interpreter(&self.explain_start_error(&error)),
            Err(AskError::TimedOut(log)) => no_bridge(
                format!("The probe hung for {} s.{}", limit.as_secs(), last_output(&log)),
                "Check the driver, or raise --probe-timeout if PyTorch is on a slow disk.",
            ),
            Err(AskError::Terminated(termination)) => no_bridge(
                format!("The probe crashed. {}", Self::explain_termination(&termination)),
                "Check that --python names a working interpreter, and that PyTorch and the vendor's package match the driver.",
            ),
        }
    }

    /// Copies a tensor between every two CUDA cards, within `limit`.
    pub fn check_copies(&self, limit: Duration) -> Check {
        let finding = match self.command().ask(json!({"op": "copy"}).into(), limit) {
            Ok(reply) => match reply.header()["error"].as_str() {
                Some(error) => error.to_owned(),
                None => return Check::new("copy", Status::Ok, "Copies between the cards arrive intact.", ""),
            },
            Err(AskError::NotStarted(error)) => self.explain_start_error(&error),
            Err(AskError::TimedOut(_)) => format!("A copy between two cards hung for {} s.", limit.as_secs()),
            Err(AskError::Terminated(termination)) => Self::explain_termination(&termination),
        };
        let cure = "On an AMD host the IOMMU does this: add iommu=soft to the kernel's command line. One card alone still trains.";
        Check::new("copy", Status::Failed, finding, cure)
    }
}
