//! The device lab's experiments, on one PyTorch rank.

use derby_lab::{Work, Workbench};
use derby_process::Frame;
use derby_protocol::cue::Timing;
use derby_protocol::{Device, Precision};
use derby_ranks::RankGroup;
use derby_training::EngineError;
use serde_json::json;

use crate::device::{Kind, RankDevice};
use crate::engine::merged;
use crate::probe::Card;
use crate::python::Python;
use crate::reply::Reply;

/// Runs the device lab through PyTorch. The times are taken in Python, so the pipe to it is never on the clock.
pub struct TorchWorkbench {
    group: RankGroup,
    card: Card,
    kind: Kind,
    precision: Precision,
}

impl TorchWorkbench {
    /// Starts a rank on `device`.
    pub fn open(python: &Python, device: &RankDevice) -> Result<Self, EngineError> {
        Self::open_at(python, device, Precision::Float32)
    }

    /// Starts a rank whose products are in `precision`. Its copies stay float32.
    #[doc(hidden)]
    pub fn open_at(python: &Python, device: &RankDevice, precision: Precision) -> Result<Self, EngineError> {
        let mut group = RankGroup::default();
        group.add_local(String::new(), python)?;
        let request = merged(
            json!(device),
            json!({"op": "acquire", "rank": 0, "ranks": 1, "one_host": true, "precision": precision}),
        );
        Ok(Self { card: group.ask_all(request.into())?[0].parse()?, group, kind: device.kind, precision })
    }
}

impl Workbench for TorchWorkbench {
    fn describe(&self, device: Device) -> Device {
        let found = self.card.device.clone();
        let mut described = device;
        described.emulated = found.emulated;
        described.set_detail(&found.detail);
        described.set_caution(&found.caution);
        described.driver = found.driver;
        described.libraries = found.libraries;
        described.stand_in = found.stand_in;
        if !found.name.is_empty() {
            described.name = found.name;
        }
        described
    }

    fn rounding(&self) -> f64 {
        // That is two roundings, since cuBLAS may also round the parts of a long sum.
        if self.precision == Precision::Bf16 { 1.0 / 128.0 } else { 0.0 }
    }

    fn is_host(&self) -> bool {
        self.kind == Kind::Cpu
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        let request = json!({"op": "matrices", "size": side, "rows": matrices[0].len() / side});
        let bytes = matrices.into_iter().flatten().flat_map(f32::to_le_bytes).collect();
        self.group.ask_all(Frame::with_payload(request, bytes)).map(drop)
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let work = match work {
            Work::Send => "send",
            Work::Fetch => "fetch",
            Work::Multiply => "multiply",
            Work::RoundTrip => "round_trip",
        };
        let replies = self.group.ask_all(json!({"op": "time", "work": work, "repeats": repeats}).into())?;
        Ok(replies[0].header()["seconds"].as_f64())
    }

    async fn time_stages(&mut self) -> Result<Timing, EngineError> {
        self.group.ask_all(json!({"op": "stages"}).into())?[0].parse()
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        Ok(self.group.ask_all(json!({"op": "result"}).into())?[0].floats().collect())
    }
}
