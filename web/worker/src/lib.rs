//! The training loop in a Web Worker, for any engine. `web/js/worker.js` is its other half.

mod advance;
mod checkpoints;
mod job;

use derby_dataset::blob::SetReader;
use derby_dataset::{Dataset, Samples};
use derby_protocol::event::Snapshot;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::Amendment;
use derby_protocol::{Device, Event, EventKind};
use derby_spec::{Plan, Weights};
use derby_training::{Checkpoint, Engine, Host, Occasion, Order};
use js_sys::Uint8Array;
use sha2::{Digest, Sha256};
use wasm_bindgen::prelude::*;

use crate::checkpoints::Checkpoints;

pub use advance::{advance, plan};
pub use job::{Job, report_failure};

/// Has a panic end the lane as failed, with its message.
#[doc(hidden)]
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(|at| format!(" at {}:{}", at.file().rsplit('/').next().unwrap_or_default(), at.line()));
        let cause = panic.payload_as_str().unwrap_or("no message");
        report_failure(&format!("The engine panicked{}: {cause}. Run it again.", place.unwrap_or_default()));
    }));
}

/// All that an engine is built from, but for the data.
#[non_exhaustive]
pub struct Inputs {
    pub plan: Plan,
    pub device: Device,
    /// To be measured, in place of training.
    pub experiment: Option<Experiment>,
}

impl Inputs {
    pub fn read(job: &Job) -> Result<Self, JsError> {
        report_panics();
        let plan = plan(&job.spec())?;
        let experiment = job.experiment().map(|json| serde_json::from_str(&json)).transpose()?;
        Ok(Self { plan, device: serde_json::from_str(&job.device())?, experiment })
    }

    pub async fn data(&self, job: &Job) -> Result<Dataset, JsError> {
        if self.plan.spec().synthetic().is_some() {
            return Ok(Dataset::synthetic(&self.plan));
        }
        job.unzip().await;
        if let Some(pack) = job.pack() {
            return Ok(SetReader::of(&pack)?.for_plan(&self.plan)?);
        }
        let samples = |pieces: Vec<Uint8Array>| Samples::from_pieces(pieces.iter().map(Uint8Array::to_vec));
        Ok(Dataset::for_plan(&self.plan, samples(job.train())?, samples(job.test())?)?)
    }

    /// Trains to the end, and posts every event to the page.
    pub async fn run(&self, job: &Job, data: &Dataset, mut engine: impl Engine) -> Result<(), JsError> {
        let spec = self.plan.spec();
        if let Some(bytes) = job.init() {
            let weights = Weights::from_bytes(spec, &bytes)
                .ok_or_else(|| JsError::new("The spec's `init` is the weights of another net. Remove it."))?;
            engine.reset(&weights).await?;
        }
        let mut page = Page { job, checkpoints: Checkpoints::default(), closing: None };
        let resume = Checkpoints::resume(job)?;
        derby_training::run_from(&self.plan, data, &mut engine, &mut page, job.seconds_so_far(), resume).await;
        if let Some(mut closing) = page.closing {
            let weights = engine.weights().await?;
            closing.kind.set_weights(spec.clone().with_init(&weights).init().map(str::to_owned));
            job.keep(closing.kind.weights().unwrap_or_default(), &weights.to_bytes());
            job.post(closing);
        }
        Ok(())
    }
}

struct Page<'a> {
    job: &'a Job,
    checkpoints: Checkpoints,
    /// Held back until the weights have gone, since the page ends the worker when it gets this.
    closing: Option<Event>,
}

impl Page<'_> {
    async fn ask(&mut self, may_wait: bool) -> Order {
        self.checkpoints.save(self.job).await;
        match self.job.order(may_wait).await.as_string().as_deref() {
            Some("stop") => Order::Stop,
            Some("pause") => Order::Pause,
            Some("step") => {
                self.job.took_step();
                Order::Step
            }
            _ => Order::Continue,
        }
    }
}

impl Host for Page<'_> {
    fn emit(&mut self, event: Event) {
        match event.kind {
            EventKind::Finished(_) => self.closing = Some(event),
            EventKind::Cancelled(ref stopped) if stopped.step > Some(0) => self.closing = Some(event),
            _ => self.job.post(event),
        }
    }

    async fn stopped(&mut self) -> bool {
        self.job.order(false).await == "stop"
    }

    async fn order(&mut self) -> Order {
        self.ask(false).await
    }

    async fn next_order(&mut self) -> Order {
        self.ask(true).await
    }

    fn snapshot_period(&self) -> Option<f64> {
        self.job.snapshots().unwrap_or_default().then_some(0.0)
    }

    fn store_snapshots(&mut self, snapshots: &mut [Snapshot], weights: Vec<u8>) {
        for (own, snapshot) in weights.chunks(weights.len() / snapshots.len()).zip(&mut *snapshots) {
            snapshot.digest = hex::encode(Sha256::digest(own));
        }
        self.job.keep_snapshots(snapshots.iter().map(|snapshot| snapshot.digest.clone()).collect(), &weights);
    }

    fn wants_checkpoint(&mut self, occasion: Occasion) -> bool {
        self.checkpoints.is_due(occasion, self.job)
    }

    fn store_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.keep(&checkpoint, self.job);
    }

    fn amendment(&mut self) -> Option<Amendment> {
        serde_json::from_str(&self.job.take_amendment()?).ok()
    }
}
