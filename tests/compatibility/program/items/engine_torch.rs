//! The public items of `derby_engine_torch`.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use derby_dataset::Dataset;
use derby_engine_torch::{
    Card, Check, Gang, Kind, Launcher, Probe, Python, Seat, Status, TorchEngine, TorchWorkbench, VeOffload,
};
use derby_lab::Workbench;
use derby_protocol::Device;
use derby_spec::Plan;
use derby_training::{Engine, EngineError};
use serde::de::DeserializeOwned;

use crate::checks::{AutoTraits, Serde};

functions!(derby_engine_torch {
    fn follow(launcher: &Launcher, python: &Python, seat: &Seat, stop: &AtomicBool) -> Result<(), EngineError>;
});

implements!(TorchEngine<'_>: Send, Unpin, Engine);
functions!(TorchEngine {
    fn new<'a>(
        plan: &'a Plan, data: &Dataset, device: Device, python: &Python, seats: &[Seat],
    ) -> Result<TorchEngine<'a>, EngineError>;
    fn launched<'a>(
        plan: &'a Plan, data: &Dataset, device: Device, python: &Python, seat: Seat, launch: (&Launcher, usize),
    ) -> Result<TorchEngine<'a>, EngineError>;
});

implements!(Gang: Send, Sync, Unpin);
functions!(Gang {
    fn gather(launcher: &Launcher) -> Result<Gang, EngineError>;
});

fields!(Launcher {
    name: String,
    rank: usize,
    size: usize,
    local_rank: usize,
    local_size: usize,
    address: String,
    port: u16,
    job: String,
    ..
});
implements!(Launcher: AutoTraits, Clone, Debug, Eq, Serde);
functions!(Launcher {
    fn detect() -> Result<Option<Launcher>, EngineError>;
});

fields!(Card { index: usize, device: Device, problem: String, .. });
implements!(Card: AutoTraits, Clone, Debug, Default, Eq, DeserializeOwned);

fields!(Check { layer: String, status: Status, finding: String, cure: String, .. });
implements!(Check: AutoTraits, Clone, Debug, Eq, Serde);
functions!(Check {
    fn new(layer: &str, status: Status, finding: impl Into<String>, cure: impl Into<String>) -> Check;
});

fields!(Probe { installed: bool, checks: Vec<Check>, cards: Vec<Card>, .. });
implements!(Probe: AutoTraits, Clone, Debug, Default, Eq, DeserializeOwned);

variants!(Status { Ok, Warning, Failed, .. });
implements!(Status: AutoTraits, Copy, Debug, Eq, Serde);

fields!(Python { program: PathBuf, ve_offload: VeOffload, .. });
implements!(Python: AutoTraits, Clone, Debug, Eq, Serde);
functions!(Python {
    fn probe(this: &Python, kind: Kind, limit: Duration) -> Probe;
    fn glance(this: &Python, kind: Kind, limit: Duration) -> Probe;
    fn check_copies(this: &Python, limit: Duration) -> Check;
    fn new(program: Option<PathBuf>, ve_offload: VeOffload) -> Python;
});

variants!(VeOffload { Native, Transparent, .. });
implements!(VeOffload: AutoTraits, Copy, Debug, Default, Eq, Serde);

variants!(Kind { Hpu, Cuda, Ve, Cpu, .. });
implements!(Kind: AutoTraits, Copy, Debug, Eq, Serde);
functions!(Kind {
    fn of(stem: &str) -> Option<Kind>;
    fn stem(this: Kind) -> &'static str;
    fn device_id(this: Kind, index: usize) -> String;
});

fields!(Seat {
    kind: Kind,
    index: usize,
    wrap: bool,
    local_rank: usize,
    threads: usize,
    ve_offload: VeOffload,
    host: String,
    host_id: String,
    ..
});
implements!(Seat: AutoTraits, Clone, Debug, Eq, Serde);
functions!(Seat {
    fn new(kind: Kind, index: usize) -> Seat;
});

implements!(TorchWorkbench: Send, Unpin, Workbench);
functions!(TorchWorkbench {
    fn open(python: &Python, seat: &Seat) -> Result<TorchWorkbench, EngineError>;
});
