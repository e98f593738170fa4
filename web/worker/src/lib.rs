//! The training loop in a Web Worker, for any engine. `web/js/worker.js` is its other half.

use derby_dataset::{Dataset, Samples};
use derby_protocol::{Device, Event};
use derby_spec::{Plan, Spec};
use derby_training::{Engine, Host};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What the page asked for, and the way back to it.
    pub type Job;
    #[wasm_bindgen(method, getter)]
    fn spec(this: &Job) -> String;
    #[wasm_bindgen(method, getter)]
    fn device(this: &Job) -> String;
    #[wasm_bindgen(method, getter)]
    fn train(this: &Job) -> Vec<Uint8Array>;
    #[wasm_bindgen(method, getter)]
    fn test(this: &Job) -> Vec<Uint8Array>;
    /// Has the browser unzip the pieces, where it can.
    #[wasm_bindgen(method)]
    async fn unzip(this: &Job);
    #[wasm_bindgen(method, js_name = secondsSoFar)]
    fn seconds_so_far(this: &Job) -> f64;
    #[wasm_bindgen(method)]
    fn emit(this: &Job, event: &str);
    /// Lets the worker's messages in, then says whether one of them was a stop.
    #[wasm_bindgen(method)]
    async fn stopped(this: &Job) -> JsValue;

    /// Ends the lane as failed. The page then terminates the worker.
    #[wasm_bindgen(js_name = reportFailure)]
    pub fn report_failure(message: &str);
}

/// All that an engine is built from, but for the data.
#[non_exhaustive]
pub struct Inputs {
    pub plan: Plan,
    pub device: Device,
}

impl Inputs {
    pub fn read(job: &Job) -> Result<Self, JsError> {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic
                .location()
                .map(|at| format!(" at {}:{}", at.file().rsplit('/').next().unwrap_or_default(), at.line()));
            let cause = panic.payload_as_str().unwrap_or("no message");
            report_failure(&format!(
                "The engine panicked{}: {cause}. Press Start to try again.",
                place.unwrap_or_default()
            ));
        }));
        let plan = Plan::among(Spec::parse(job.spec())?, derby_dataset::BUILT_IN)?;
        Ok(Self { plan, device: serde_json::from_str(&job.device())? })
    }

    pub async fn data(&self, job: &Job) -> Result<Dataset, JsError> {
        job.unzip().await;
        let samples = |pieces: Vec<Uint8Array>| Samples::from_pieces(pieces.iter().map(Uint8Array::to_vec));
        Ok(Dataset::for_plan(&self.plan, samples(job.train())?, samples(job.test())?)?)
    }

    /// Trains to the end, and posts every event to the page.
    pub async fn run(&self, job: &Job, data: &Dataset, mut engine: impl Engine) {
        derby_training::run(&self.plan, data, &mut engine, &mut Page(job), job.seconds_so_far()).await;
    }
}

struct Page<'a>(&'a Job);

impl Host for Page<'_> {
    fn emit(&mut self, event: Event) {
        self.0.emit(&event.to_json());
    }

    async fn stopped(&mut self) -> bool {
        self.0.stopped().await.is_truthy()
    }
}
