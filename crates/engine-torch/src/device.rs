//! Which device a rank is to take.

use derby_protocol::HostRecord;
use serde::{Deserialize, Serialize};

/// Names a kind of device that PyTorch can drive.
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
    /// Returns the kind whose device IDs start with `stem`.
    pub fn of(stem: &str) -> Option<Self> {
        [Self::Hpu, Self::Cuda, Self::Ve, Self::Cpu].into_iter().find(|kind| kind.stem() == stem)
    }

    /// Returns what this kind's device IDs start with, such as `cuda`.
    pub fn stem(self) -> &'static str {
        match self {
            Self::Hpu => "hpu",
            Self::Cuda => "cuda",
            Self::Ve => "ve",
            Self::Cpu => "torch-cpu",
        }
    }

    /// Returns the ID of one device of this kind, such as `cuda:1`. A host has only one CPU, whose ID has no index.
    pub fn device_id(self, index: usize) -> String {
        match self {
            Self::Hpu | Self::Cuda | Self::Ve => format!("{}:{index}", self.stem()),
            Self::Cpu => self.stem().into(),
        }
    }
}

/// Says how NEC's SOL compiler reaches a Vector Engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VeOffload {
    /// Tensors stay on the card.
    #[default]
    Native,
    /// Tensors stay on the host.
    Transparent,
}

/// Says which device one rank takes, and on which host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RankDevice {
    pub kind: Kind,
    pub index: usize,
    /// If this is set, `index` counts modulo the number of cards, since a scheduler may show each rank only its own.
    pub wrap: bool,
    pub local_rank: usize,
    /// PyTorch uses this many threads for its work on the CPU.
    pub threads: usize,
    pub ve_offload: VeOffload,
    /// This is the machine's name, for the user.
    pub host: String,
    /// This tells machines of one name apart.
    pub host_id: String,
    /// This describes the machine, but for its cards and libraries.
    #[doc(hidden)]
    #[serde(default)]
    pub host_record: HostRecord,
}

impl RankDevice {
    /// Describes the first rank of an unnamed host, with one thread.
    pub fn new(kind: Kind, index: usize) -> Self {
        Self {
            kind,
            index,
            wrap: false,
            local_rank: 0,
            threads: 1,
            ve_offload: VeOffload::default(),
            host: String::new(),
            host_id: String::new(),
            host_record: HostRecord::default(),
        }
    }
}
