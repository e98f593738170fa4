//! The process behind one entry. It takes a [`Job`], and sends back the accuracy or a refusal.

use anyhow::Result;
use derby_engine_cpu::Predictor;
use derby_process::{Frame, parent};
use derby_protocol::wire::{Reason, Refusal};
use derby_spec::{Spec, Weights};

use super::job::{Job, WeightsFile};
use crate::host::inputs::Inputs;
use crate::host::platform;
use crate::host::process::exit_with_parent;

const MOST_MEMORY_BYTES: u64 = 512 << 20;

/// Judges the job that the parent sends, and sends back the verdict.
pub(crate) fn run() -> Result<()> {
    platform::volunteer_for_memory_killer();
    platform::limit_own_memory(MOST_MEMORY_BYTES);
    let job = parent::receive()?.decode()?;
    exit_with_parent(drop);
    let verdict = accuracy(job).map_err(|error| {
        error.downcast().unwrap_or_else(|error: anyhow::Error| {
            Refusal::new(Reason::Busy, format!("The agent could not check the net: {error:#}"))
        })
    });
    Ok(parent::send(&Frame::encode("verdict", &verdict)?)?)
}

fn accuracy(job: Job) -> Result<f64> {
    let inputs = Inputs::of(Spec::read(job.spec.to_string())?, job.library)?;
    let plan = &inputs.plan;
    let spec = inputs.plan.spec();
    let weights = match &job.weights {
        // Batch norm's running statistics at most double the parameters.
        WeightsFile::Uploaded(digest) if inputs.library.size(digest) > Some(8 * spec.parameters()) => None,
        WeightsFile::Uploaded(digest) => Weights::from_bytes(spec, &inputs.library.read(digest)?),
        WeightsFile::OfRun(path) => derby_files::weights::decode(spec, &std::fs::read(path)?).ok(),
    };
    let weights = weights.ok_or_else(|| {
        Refusal::new(Reason::Spec, "These are the weights of another net. Race again, and enter that.")
    })?;
    let data = inputs.data()?;
    let [_, test] = data.parts();
    let logits = Predictor::new(plan, &weights)?.logits_of(test);
    let is_right = |&(logits, label): &(&[f32], u32)| {
        let own = logits[label as usize];
        // A tie goes to the first class, as in a run's own evaluation.
        logits.iter().zip(0..).all(|(&other, class)| if class < label { other < own } else { other <= own })
    };
    let right = logits.chunks(plan.data().classes).zip(test.labels()).filter(is_right).count();
    Ok(right as f64 / test.len() as f64)
}
