//! The engine's messages between workers. `web/js/link.js` is the other half.

use derby_training::EngineError;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// One worker's way to the lane's others.
    pub type Ports;
    #[wasm_bindgen(method, getter, js_name = rank)]
    fn own_rank(this: &Ports) -> usize;
    #[wasm_bindgen(method, getter, js_name = size)]
    fn count(this: &Ports) -> usize;
    #[wasm_bindgen(method, js_name = send)]
    fn post(this: &Ports, to: usize, message: &[u8]);
    #[wasm_bindgen(method, js_name = receive)]
    async fn next_message(this: &Ports, from: usize) -> JsValue;

    /// A [`Job`](derby_worker::Job), with what only this engine asks of it.
    pub(crate) type CpuJob;
    /// Starts the lane's other workers, if it has any.
    #[wasm_bindgen(method)]
    pub(crate) fn lead(this: &CpuJob) -> Option<Ports>;
}

impl derby_engine_cpu::Link for Ports {
    fn rank(&self) -> usize {
        self.own_rank()
    }

    fn size(&self) -> usize {
        self.count()
    }

    fn send(&self, to: usize, message: &[u8]) {
        self.post(to, message);
    }

    /// When a follower dies, the leader's script fails the lane, and the page then ends all its workers.
    async fn receive(&self, from: usize) -> Result<Vec<u8>, EngineError> {
        Ok(self.next_message(from).await.unchecked_into::<Uint8Array>().to_vec())
    }
}
