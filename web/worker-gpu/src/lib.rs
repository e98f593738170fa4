//! The Web Worker behind the `browser/gpu` lane.
#![cfg(target_arch = "wasm32")]

use derby_engine_gpu::{Compiling, GpuWorkbench};
use derby_worker::{Inputs, Job};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn run(job: Job) -> Result<(), JsError> {
    let inputs = Inputs::read(&job)?;
    if let Some(experiment) = &inputs.experiment {
        let device = &inputs.device;
        derby_lab::measure_with_cues(
            experiment,
            device.clone(),
            async || GpuWorkbench::open(device, 0).await,
            async |plan, data| {
                derby_lab::images_per_second(plan, Compiling::start(plan, device.clone(), 0).await?.load(data).await?)
                    .await
            },
            async || job.next_cue().await,
            |event| job.post(event),
        )
        .await;
        return Ok(());
    }
    let compiling = Compiling::start(&inputs.plan, inputs.device.clone(), 0).await?;
    let data = inputs.data(&job).await?;
    inputs.run(&job, &data, compiling.load(&data).await?).await
}
