//! The Web Worker behind the `browser/cpu` lane.
#![cfg(target_arch = "wasm32")]

use std::num::NonZeroUsize;

use derby_engine_cpu::CpuEngine;
use derby_worker::{Inputs, Job};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    let data = inputs.data(&job).await?;
    let engine = CpuEngine::new(&inputs.plan, &data, inputs.device.clone(), NonZeroUsize::MIN)?;
    inputs.run(&job, &data, engine).await
}
