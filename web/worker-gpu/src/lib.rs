//! The Web Worker behind the `browser/gpu` lane.
#![cfg(target_arch = "wasm32")]

use derby_engine_gpu::Compiling;
use derby_worker::{Inputs, Job};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    let compiling = Compiling::start(&inputs.plan, inputs.device.clone(), 0).await?;
    let data = inputs.data(&job).await?;
    inputs.run(&job, &data, compiling.load(&data).await?).await
}
