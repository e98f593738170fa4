//! What a host's PyTorch can reach. Each question gets a process of its own, so a crash or a hang costs only that answer.

use std::time::Duration;

use derby_protocol::Device;
use derby_training::EngineError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::crew::Crew;
use crate::frame::Frame;
use crate::{Kind, Python};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

/// One layer between a card and a run.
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
    pub fn new(layer: &str, status: Status, finding: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { layer: layer.into(), status, finding: finding.into(), cure: cure.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Card {
    pub index: usize,
    /// Without its ID, engine and host.
    #[serde(flatten)]
    pub device: Device,
    /// Why it cannot train, and the cure; empty if it can.
    pub problem: String,
}

/// What was found of one kind of device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Probe {
    /// There is some trace of the kind's software.
    pub installed: bool,
    /// From the lowest layer up.
    pub checks: Vec<Check>,
    #[serde(rename = "devices")]
    pub cards: Vec<Card>,
}

impl Python {
    pub fn probe(&self, kind: Kind, limit: Duration) -> Probe {
        self.ask_about(kind, false, limit)
    }

    /// For a run that will open the device next. It does not import PyTorch just to find the CPU, which takes seconds.
    pub fn glance(&self, kind: Kind, limit: Duration) -> Probe {
        self.ask_about(kind, true, limit)
    }

    fn ask_about(&self, kind: Kind, hurried: bool, limit: Duration) -> Probe {
        let mut crew = Crew::new();
        let no_interpreter = |error: EngineError| Probe {
            checks: vec![Check::new("interpreter", Status::Failed, error.to_string(), "")],
            ..Probe::default()
        };
        if let Err(error) = crew.add_process(String::new(), self) {
            return no_interpreter(error);
        }
        let request = json!({"op": "probe", "kind": kind, "ve_offload": self.ve_offload, "hurried": hurried});
        let (finding, cure) = match ask_once(&mut crew, request, limit) {
            Ok(Ok(reply)) => match reply.parse() {
                Ok(probe) => return probe,
                Err(error) => (error.to_string(), ""),
            },
            Ok(Err(words)) => (
                format!("The probe hung for {} s.{words}", limit.as_secs()),
                "Check the driver, or raise --probe-timeout if PyTorch is on a slow disk.",
            ),
            Err(error) if crew.has_refused() => return no_interpreter(error),
            Err(error) => (
                format!("The probe crashed. {error}"),
                "Check that --python names a working interpreter, and that PyTorch and the vendor's package match the driver.",
            ),
        };
        Probe { installed: true, checks: vec![Check::new("bridge", Status::Failed, finding, cure)], cards: Vec::new() }
    }

    /// Copies a tensor between every two CUDA cards.
    pub fn check_copies(&self, limit: Duration) -> Check {
        let mut crew = Crew::new();
        let started = crew.add_process(String::new(), self);
        let finding = match started.and_then(|()| ask_once(&mut crew, json!({"op": "copy"}), limit)) {
            Ok(Ok(_)) => return Check::new("copy", Status::Ok, "Copies between the cards arrive intact.", ""),
            Ok(Err(_)) => format!("A copy between two cards hung for {} s.", limit.as_secs()),
            Err(error) => error.to_string(),
        };
        let cure = "On an AMD host the IOMMU does this: add iommu=soft to the kernel's command line. One card alone still trains.";
        Check::new("copy", Status::Failed, finding, cure)
    }
}

/// The reply, or the last words of a process that gave none in time.
fn ask_once(crew: &mut Crew, request: Value, limit: Duration) -> Result<Result<Frame, String>, EngineError> {
    let reply = crew.ask_within(request.into(), limit)?.ok_or_else(|| crew.last_words());
    crew.abandon();
    Ok(reply)
}
