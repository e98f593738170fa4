//! Which device a rank is to take.

use serde::{Deserialize, Serialize};

use crate::VeOffload;

/// What PyTorch can drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Hpu,
    Cuda,
    Ve,
    Cpu,
}

impl Kind {
    /// The kind of a device ID's stem.
    pub fn of(stem: &str) -> Option<Self> {
        [Self::Hpu, Self::Cuda, Self::Ve, Self::Cpu].into_iter().find(|kind| kind.stem() == stem)
    }

    pub fn stem(self) -> &'static str {
        match self {
            Self::Hpu => "hpu",
            Self::Cuda => "cuda",
            Self::Ve => "ve",
            Self::Cpu => "torch-cpu",
        }
    }

    pub fn device_id(self, index: usize) -> String {
        if self == Self::Cpu { self.stem().into() } else { format!("{}:{index}", self.stem()) }
    }
}

/// One rank's place on its host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seat {
    pub kind: Kind,
    pub index: usize,
    /// Take `index` modulo the number of cards, since a scheduler may show each rank only its own.
    pub wrap: bool,
    pub local_rank: usize,
    /// For PyTorch's work on the CPU.
    pub threads: usize,
    pub ve_offload: VeOffload,
    /// The machine's name, for the user.
    pub host: String,
    /// Tells machines of one name apart.
    pub host_id: String,
}

impl Seat {
    pub fn new(kind: Kind, index: usize) -> Self {
        let (host, host_id, ve_offload) = Default::default();
        Self { kind, index, wrap: false, local_rank: 0, threads: 1, ve_offload, host, host_id }
    }
}
