//! Takes a run's checkpoints, and puts a run back where one has it.

use derby_protocol::event::{Clocks, Finished};

use super::state::{Ended, Run};
use crate::checkpoint::Header;
use crate::stopwatch::Stopwatch;
use crate::{Checkpoint, CheckpointError, Engine, EngineError, Host, Occasion};

impl<E: Engine, H: Host> Run<'_, E, H> {
    pub(super) async fn checkpoint_before(&mut self, busy_seconds: Option<f64>) -> Result<(), EngineError> {
        let seconds_since = self.since_saved.lap().seconds;
        self.checkpoint(Occasion::Between { seconds_since, busy_seconds: busy_seconds.unwrap_or_default() }).await
    }

    pub(super) async fn checkpoint(&mut self, occasion: Occasion) -> Result<(), EngineError> {
        if self.saved == Some(self.position()) || !self.host.wants_checkpoint(occasion) {
            return Ok(());
        }
        self.hand_over_snapshots();
        let state = self.engine.state().await?;
        // The step before a divergence can leave other numbers, and the last checkpoint is then worth more.
        if state.is_finite() {
            let spec = self.spec().clone();
            let header = Header {
                part: self.history.part.clone(),
                spec: spec.to_value(),
                revision: self.revision,
                data_digest: self.data.digest(),
                step: self.steps,
                evaluated_step: self.evaluated_step,
                clocks: self.clocks(),
                communication_seconds: self.communication_seconds(),
                trainer: self.history.trainer.clone(),
                moved: self.history.moved.clone(),
                slept: self.history.slept,
                weights: state.weights().len(),
                slots: state.optimizer().len(),
            };
            self.host.store_checkpoint(Checkpoint { header, spec, state });
        }
        self.saved = Some(self.position());
        self.since_saved = Stopwatch::start();
        Ok(())
    }

    /// Returns what tells one checkpoint of a run from the next.
    fn position(&self) -> [usize; 3] {
        [self.steps, self.evaluated_step, self.revision]
    }

    pub(super) async fn restore(&mut self, checkpoint: &Checkpoint) -> Result<(), Ended> {
        let header = &checkpoint.header;
        if header.data_digest != self.data.digest() {
            let set = self.plan.spec().dataset();
            return Err(CheckpointError::OtherRun(format!("other samples than those of {set:.60?} here")).into());
        }
        self.engine.set_state(&checkpoint.state).await?;
        self.stand_at(header.step, header.evaluated_step, header.clocks);
        self.history.moved.clone_from(&header.moved);
        self.history.slept = header.slept;
        self.history.communication_seconds = header.communication_seconds;
        self.saved = Some([header.step, header.evaluated_step, header.revision]);
        Ok(())
    }

    pub(super) fn stand_at(&mut self, steps: usize, evaluated_step: usize, clocks: Clocks) {
        let epoch_steps = self.plan.epoch_steps();
        self.steps = steps;
        self.evaluated_step = evaluated_step;
        self.totals.samples = (steps / epoch_steps) as u64 * self.plan.data().train as u64
            + (steps % epoch_steps * self.plan.batch_size()) as u64;
        self.totals.train_seconds = clocks.train_seconds;
        self.totals.eval_seconds = clocks.eval_seconds;
        self.totals.target_seconds = clocks.target_seconds;
        self.totals.data_wait_seconds = clocks.data_wait_seconds;
    }

    pub(super) fn clocks(&self) -> Clocks {
        let Finished { train_seconds, eval_seconds, target_seconds, data_wait_seconds, .. } = self.totals;
        Clocks { train_seconds, eval_seconds, target_seconds, data_wait_seconds }
    }

    pub(super) fn communication_seconds(&self) -> Option<f64> {
        let parts = [self.history.communication_seconds, self.engine.communication_seconds()];
        parts.into_iter().flatten().reduce(|earlier, own| earlier + own)
    }
}
