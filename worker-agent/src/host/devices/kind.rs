//! The kinds of device, and the engine that drives each.

use derby_engine_torch::Kind;

/// A kind of device, which is what its IDs start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DeviceKind {
    Hpu,
    Cuda,
    Ve,
    Gpu,
    Cpu,
    TorchCpu,
}

/// The engine that drives a kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EngineKind {
    Cpu,
    Gpu,
    Torch(Kind),
}

impl DeviceKind {
    /// All kinds, in the order in which `auto` tries them. It never gets past the CPU.
    pub(crate) const ALL: [Self; 6] = [Self::Hpu, Self::Cuda, Self::Ve, Self::Gpu, Self::Cpu, Self::TorchCpu];

    /// Returns the kind that a device's ID names, if there is one.
    pub(crate) fn of(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| id.split([':', '@']).next() == Some(kind.stem()))
    }

    /// Returns what this kind's IDs start with.
    pub(crate) fn stem(self) -> &'static str {
        match self.engine() {
            EngineKind::Cpu => "cpu",
            EngineKind::Gpu => "gpu",
            EngineKind::Torch(kind) => kind.stem(),
        }
    }

    pub(crate) fn engine(self) -> EngineKind {
        match self {
            Self::Hpu => EngineKind::Torch(Kind::Hpu),
            Self::Cuda => EngineKind::Torch(Kind::Cuda),
            Self::Ve => EngineKind::Torch(Kind::Ve),
            Self::Gpu => EngineKind::Gpu,
            Self::Cpu => EngineKind::Cpu,
            Self::TorchCpu => EngineKind::Torch(Kind::Cpu),
        }
    }

    /// Says whether this kind runs on the CPU, of which a machine has one, and not on numbered cards.
    pub(crate) fn is_cpu(self) -> bool {
        match self {
            Self::Cpu | Self::TorchCpu => true,
            Self::Hpu | Self::Cuda | Self::Ve | Self::Gpu => false,
        }
    }

    /// Returns PyTorch's name for this kind, if several of its devices can be the ranks of one run.
    pub(crate) fn as_ranks(self) -> Option<Kind> {
        match self {
            Self::Hpu => Some(Kind::Hpu),
            Self::Cuda => Some(Kind::Cuda),
            Self::TorchCpu => Some(Kind::Cpu),
            Self::Ve | Self::Gpu | Self::Cpu => None,
        }
    }
}
