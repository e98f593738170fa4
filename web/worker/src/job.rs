//! What `web/js/worker.js` hands the training loop.

use derby_protocol::cue::Cue;
use derby_protocol::{Event, EventKind, HostRecord};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What the page asked for, and the way back to it.
    pub type Job;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn spec(this: &Job) -> String;
    /// For the device lab.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn experiment(this: &Job) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn device(this: &Job) -> String;
    /// What the browser tells of its machine, as JSON.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn host(this: &Job) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn train(this: &Job) -> Vec<Uint8Array>;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn test(this: &Job) -> Vec<Uint8Array>;
    /// Has the browser unzip the pieces, where it can.
    #[wasm_bindgen(method)]
    pub(crate) async fn unzip(this: &Job);
    #[wasm_bindgen(method, js_name = secondsSoFar)]
    pub(crate) fn seconds_so_far(this: &Job) -> f64;
    #[wasm_bindgen(method)]
    pub(crate) fn emit(this: &Job, event: &str);
    /// A user's data set, in place of the pieces.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn pack(this: &Job) -> Option<Vec<u8>>;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn init(this: &Job) -> Option<Vec<u8>>;
    #[wasm_bindgen(method)]
    pub(crate) async fn order(this: &Job, may_wait: bool) -> JsValue;
    #[wasm_bindgen(method, js_name = tookStep)]
    pub(crate) fn took_step(this: &Job);
    /// Hands the final weights to the page.
    #[wasm_bindgen(method)]
    pub(crate) fn keep(this: &Job, digest: &str, weights: &[u8]);
    /// Whether the page wants snapshots.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn snapshots(this: &Job) -> Option<bool>;
    /// Hands some snapshots to the page, with their weights end to end.
    #[wasm_bindgen(method, js_name = keepSnapshots)]
    pub(crate) fn keep_snapshots(this: &Job, digests: Vec<String>, weights: &[u8]);
    /// Whether the page wants checkpoints.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn checkpoints(this: &Job) -> Option<bool>;
    /// The checkpoint to go on from.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn checkpoint(this: &Job) -> Option<Vec<u8>>;
    /// The sum of the run's events that the page has, as JSON.
    #[wasm_bindgen(method, getter)]
    pub(crate) fn reported(this: &Job) -> Option<String>;
    /// Hands a checkpoint to the page, and waits until that has stored it or failed to.
    #[wasm_bindgen(method, js_name = saveCheckpoint)]
    pub(crate) async fn save_checkpoint(this: &Job, step: usize, digest: &str, bytes: &[u8]);
    #[wasm_bindgen(method, js_name = takeAmendment)]
    pub(crate) fn take_amendment(this: &Job) -> Option<String>;
    #[wasm_bindgen(method, js_name = takeCue)]
    pub(crate) async fn take_cue(this: &Job) -> JsValue;

    /// Ends the lane as failed. The page then terminates the worker.
    #[wasm_bindgen(js_name = reportFailure)]
    pub fn report_failure(message: &str);
}

impl Job {
    pub fn post(&self, mut event: Event) {
        if let EventKind::Started(started) = &mut event.kind {
            let mut host: HostRecord =
                self.host().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            host.version = env!("CARGO_PKG_VERSION").into();
            host.cards.extend((started.device.hardware != "cpu").then(|| started.device.name.clone()));
            started.hosts = vec![host];
        }
        self.emit(&event.to_json());
    }

    /// Waits for a split's next cue. The page ends the worker if none is to come.
    #[doc(hidden)]
    pub async fn next_cue(&self) -> Option<Cue> {
        serde_json::from_str(&self.take_cue().await.as_string()?).ok()
    }
}
