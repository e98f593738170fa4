//! The Web Worker behind the `browser/burn` lane.
#![cfg(target_arch = "wasm32")]

use derby_dataset::Dataset;
use derby_engine_burn::{BurnEngine, BurnWorkbench};
use derby_worker::{Inputs, Job, report_failure};
use wasm_bindgen::prelude::*;

/// Unless the module calls its constructors itself, the linker runs all of Burn's again on every
/// exported call, and a step takes a hundred times as long.
#[wasm_bindgen(start)]
#[expect(unsafe_code, reason = "the constructors are reachable only through the linker's symbol")]
fn construct() {
    unsafe extern "C" {
        fn __wasm_call_ctors();
    }
    // SAFETY: the start function runs once, before anything that the constructors set up is used.
    unsafe { __wasm_call_ctors() }
}

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    if let Some(experiment) = &inputs.experiment {
        let device = &inputs.device;
        derby_lab::measure_with_cues(
            experiment,
            device.clone(),
            async || BurnWorkbench::open(report_failure).await,
            async |plan, data| {
                derby_lab::images_per_second(plan, BurnEngine::new(plan, data, device.clone(), report_failure).await?)
                    .await
            },
            async || job.next_cue().await,
            |event| job.post(event),
        )
        .await;
        return Ok(());
    }
    let data = inputs.data(&job).await?;
    let engine = BurnEngine::new(&inputs.plan, &data, inputs.device.clone(), report_failure).await?;
    inputs.run(&job, &data, engine).await
}

/// Runs [`derby_worker::advance`] on synthetic data.
#[wasm_bindgen]
pub async fn advance(spec: String, state: Vec<f32>, first: usize, count: usize) -> Result<Vec<f32>, JsError> {
    let plan = derby_worker::plan(&spec)?;
    let data = Dataset::synthetic(&plan);
    let engine = BurnEngine::new(&plan, &data, Default::default(), report_failure).await?;
    derby_worker::advance(&plan, engine, &state, first, count).await
}
