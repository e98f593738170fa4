//! The Web Worker behind the `browser/cpu` lane.
//!
//! The studio runs from the same module, so that a first visit downloads the CPU engine once.
#![cfg(target_arch = "wasm32")]

use std::num::NonZeroUsize;

use derby_dataset::Dataset;
use derby_engine_cpu::{CpuEngine, CpuWorkbench};
use derby_worker::{Inputs, Job};
pub use derby_worker_studio::Studio;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    if let Some(experiment) = &inputs.experiment {
        let device = &inputs.device;
        derby_lab::measure_with_cues(
            experiment,
            device.clone(),
            async || Ok(CpuWorkbench::new(NonZeroUsize::MIN)),
            async |plan, data| {
                derby_lab::images_per_second(plan, CpuEngine::new(plan, data, device.clone(), NonZeroUsize::MIN)?).await
            },
            async || job.next_cue().await,
            |event| job.post(event),
        )
        .await;
        return Ok(());
    }
    let data = inputs.data(&job).await?;
    let engine = CpuEngine::new(&inputs.plan, &data, inputs.device.clone(), NonZeroUsize::MIN)?;
    inputs.run(&job, &data, engine).await
}

/// Runs [`derby_worker::advance`] on synthetic data.
#[wasm_bindgen]
pub async fn advance(spec: String, state: Vec<f32>, first: usize, count: usize) -> Result<Vec<f32>, JsError> {
    let plan = derby_worker::plan(&spec)?;
    let data = Dataset::synthetic(&plan);
    let engine = CpuEngine::new(&plan, &data, Default::default(), NonZeroUsize::MIN)?;
    derby_worker::advance(&plan, engine, &state, first, count).await
}
