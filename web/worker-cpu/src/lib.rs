//! The Web Workers behind the `browser/cpu` lane.
//!
//! The studio runs from the same module, so that a first visit downloads the CPU engine once.
#![cfg(target_arch = "wasm32")]

mod link;

use std::num::NonZeroUsize;

use derby_dataset::Dataset;
use derby_engine_cpu::{CpuEngine, CpuWorkbench, Leader};
use derby_worker::{Inputs, Job};
pub use derby_worker_studio::Studio;
use wasm_bindgen::prelude::*;

use crate::link::{CpuJob, Ports};

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    if let Some(experiment) = &inputs.experiment {
        let device = &CpuEngine::describe(inputs.device.clone(), NonZeroUsize::MIN);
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
    // The followers build their replicas while this worker reads the data.
    let link = job.unchecked_ref::<CpuJob>().lead();
    let data = inputs.data(&job).await?;
    if let Some(link) = link {
        let engine = Leader::new(&inputs.plan, &data, inputs.device.clone(), link)?;
        return inputs.run(&job, &data, engine).await;
    }
    let engine = CpuEngine::new(&inputs.plan, &data, inputs.device.clone(), NonZeroUsize::MIN)?;
    inputs.run(&job, &data, engine).await
}

/// Trains a share of each batch, as one of the lane's further workers.
#[wasm_bindgen]
pub async fn follow(spec: String, link: Ports) -> Result<(), JsError> {
    derby_worker::report_panics();
    match derby_engine_cpu::follow(&derby_worker::plan(&spec)?, link).await? {}
}

/// Runs [`derby_worker::advance`] on synthetic data.
#[wasm_bindgen]
pub async fn advance(spec: String, state: Vec<f32>, first: usize, count: usize) -> Result<Vec<f32>, JsError> {
    let plan = derby_worker::plan(&spec)?;
    let data = Dataset::synthetic(&plan);
    let engine = CpuEngine::new(&plan, &data, Default::default(), NonZeroUsize::MIN)?;
    derby_worker::advance(&plan, engine, &state, first, count).await
}
