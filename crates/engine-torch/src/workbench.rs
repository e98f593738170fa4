use derby_lab::{Work, Workbench};
use derby_protocol::Device;
use derby_training::EngineError;
use serde_json::json;

use crate::crew::Crew;
use crate::engine::merged;
use crate::frame::Frame;
use crate::{Card, Kind, Python, Seat};

/// The device lab through PyTorch. The times are taken in Python, so the pipe to it is never on the clock.
pub struct TorchWorkbench {
    crew: Crew,
    card: Card,
    kind: Kind,
}

impl TorchWorkbench {
    pub fn open(python: &Python, seat: &Seat) -> Result<Self, EngineError> {
        let mut crew = Crew::new();
        crew.add_process(String::new(), python)?;
        let request = merged(json!(seat), json!({"op": "acquire", "rank": 0, "ranks": 1, "one_host": true}));
        Ok(Self { card: crew.ask_all(request.into())?[0].parse()?, crew, kind: seat.kind })
    }
}

impl Workbench for TorchWorkbench {
    fn describe(&self, device: Device) -> Device {
        let (mut described, found) = (device, self.card.device.clone());
        (described.detail, described.caution, described.stand_in) = (found.detail, found.caution, found.stand_in);
        if !found.name.is_empty() {
            described.name = found.name;
        }
        described
    }

    fn is_host(&self) -> bool {
        self.kind == Kind::Cpu
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        let bytes = matrices.into_iter().flatten().flat_map(f32::to_le_bytes).collect();
        self.crew.ask_all(Frame::with_payload(json!({"op": "matrices", "size": side}), bytes)).map(drop)
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let work = match work {
            Work::Send => "send",
            Work::Fetch => "fetch",
            Work::Multiply => "multiply",
            Work::RoundTrip => "round_trip",
        };
        let replies = self.crew.ask_all(json!({"op": "time", "work": work, "repeats": repeats}).into())?;
        Ok(replies[0].header["seconds"].as_f64())
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        Ok(self.crew.ask_all(json!({"op": "result"}).into())?[0].floats().collect())
    }
}
