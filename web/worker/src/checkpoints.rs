//! Decides when a browser's run takes a checkpoint, and hands that to the page while the clocks are stopped.

use derby_training::{Checkpoint, Occasion, Resume};
use sha2::{Digest, Sha256};
use wasm_bindgen::prelude::*;

use crate::job::Job;

/// The least seconds between two checkpoints. A first visit's race is over sooner, and so stores none.
const LEAST_PERIOD: f64 = 3.0;

/// A run trains for at least this many times as long as its checkpoints take.
const PERIOD_PER_COST: f64 = 20.0;

#[derive(Default)]
pub(crate) struct Checkpoints {
    /// The latest one's step and bytes, until the page has them.
    unsaved: Option<(usize, Vec<u8>)>,
    /// The job's clock when the loop began to take it.
    began: f64,
    /// What it took to make and to store, in seconds.
    cost: f64,
}

impl Checkpoints {
    /// Reads where the page wants the run to go on from.
    pub(crate) fn resume(job: &Job) -> Result<Resume, JsError> {
        let refusal = |error| JsError::new(&format!("The run cannot go on from its checkpoint: {error}."));
        let checkpoint = job.checkpoint().map(|bytes| Checkpoint::from_bytes(&bytes)).transpose().map_err(refusal)?;
        let reported = job.reported().map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default();
        Ok(Resume { checkpoint, reported, is_uploaded: false })
    }

    pub(crate) fn is_due(&mut self, occasion: Occasion, job: &Job) -> bool {
        self.began = job.seconds_so_far();
        let is_due = match occasion {
            Occasion::Pause => true,
            Occasion::Between { seconds_since, .. } => seconds_since >= LEAST_PERIOD.max(PERIOD_PER_COST * self.cost),
            Occasion::Start | Occasion::Stop | Occasion::End => false,
        };
        is_due && job.checkpoints().unwrap_or_default()
    }

    pub(crate) fn keep(&mut self, checkpoint: &Checkpoint, job: &Job) {
        self.unsaved = Some((checkpoint.step(), checkpoint.to_bytes()));
        self.cost = job.seconds_so_far() - self.began;
    }

    /// Waits until the page has stored the latest one, so that no step shares the processor with that.
    pub(crate) async fn save(&mut self, job: &Job) {
        let Some((step, bytes)) = self.unsaved.take() else { return };
        let began = job.seconds_so_far();
        job.save_checkpoint(step, &hex::encode(Sha256::digest(&bytes)), &bytes).await;
        self.cost += job.seconds_so_far() - began;
    }
}
