//! The Web Worker behind the `browser/gpu` lane.
#![cfg(target_arch = "wasm32")]

use derby_engine_gpu::GpuEngine;
use derby_worker::{Inputs, Job};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    let engine = GpuEngine::new(&inputs.plan, &inputs.data, inputs.device.clone(), 0).await?;
    inputs.run(&job, engine).await;
    Ok(())
}
