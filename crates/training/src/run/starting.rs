//! Readies a run for its first new step: afresh, from a checkpoint, or by redoing what its watchers have had.

use derby_protocol::EventKind;
use derby_protocol::event::{Clocks, Restored, Snapshot, Started};
use derby_protocol::resume::Trainer;
use derby_spec::Plan;
use sha2::{Digest, Sha256};

use super::evaluation::test_batches;
use super::state::{Ended, Run, cancelled_at};
use crate::feed::Feed;
use crate::pace::Pace;
use crate::stopwatch::{self, Stopwatch};
use crate::{Engine, EngineError, Epoch, Host, Occasion, Resume, Step};

impl<E: Engine, H: Host> Run<'_, E, H> {
    /// Brings the engine and the watchers to where the run's next new step is. Returns the pace to start with.
    pub(super) async fn start(&mut self, setup_seconds: f64, resume: Resume) -> Result<Pace, Ended> {
        let watch = Stopwatch::start();
        if let Some((revision, plan)) = resume.amended(self.plan)? {
            self.revision = revision;
            self.amended = Some(plan);
        }
        self.read_first_tests_ahead();
        warm_up(self.plan, self.engine).await?;
        [self.train_feed, self.test_feed].into_iter().flatten().try_for_each(Feed::check)?;
        let mut call_seconds = 0.0;
        if self.engine.is_warm_at_any_size() {
            let call = Stopwatch::start();
            self.engine.predict(0..1).await?;
            call_seconds = call.lap().seconds;
        }
        let mut pace = Pace::new(call_seconds);
        if let Some(checkpoint) = resume.usable_checkpoint() {
            self.restore(checkpoint).await?;
        }
        let mut started = self.started(setup_seconds + watch.lap().seconds);
        self.history.trainer = Trainer::of(&started);
        // No two processes start in the same instant after the same set-up.
        let unique = format!("{} {} {}", stopwatch::calendar_now(), started.setup_seconds, started.spec_digest);
        self.history.part = hex::encode(&Sha256::digest(unique)[..8]);
        self.snapshots.begin(resume.reported.snapshot_step);
        if !resume.has_started() {
            started.part = self.host.wants_checkpoint(Occasion::Start).then(|| self.history.part.clone());
            self.emit(EventKind::Started(started));
        }
        if resume.is_silent() {
            self.catch_up(resume, &mut pace).await?;
        } else {
            self.announce(resume).await?;
        }
        self.since_saved = Stopwatch::start();
        Ok(pace)
    }

    fn started(&self, setup_seconds: f64) -> Started {
        let spec = self.spec();
        let mut started = Started::default();
        started.device = self.engine.device();
        (started.ranks, started.placement) = (self.engine.ranks(), self.engine.placement());
        started.parameters = spec.parameters();
        started.total_steps = self.plan.total_steps();
        started.spec_digest = spec.digest();
        started.data_digest = self.data.digest();
        started.target_accuracy = spec.target_accuracy();
        started.spec = Some(Box::new(spec.to_value()));
        started.setup_seconds = setup_seconds;
        started
    }

    /// Tells new watchers where the run stands.
    async fn announce(&mut self, resume: Resume) -> Result<(), Ended> {
        let new_move = resume.new_move(&self.history.trainer, self.steps, self.plan.total_steps());
        let Some(after) = resume.checkpoint.map(|checkpoint| checkpoint.header.part) else {
            return Ok(self.checkpoint(Occasion::Start).await?);
        };
        self.history.moved = new_move.or(self.history.moved.take());
        self.emit_restored(Some(after));
        if self.evaluated_step == self.plan.total_steps() {
            // They have seen no evaluation, and one more must not count.
            let (score, _) = self.score().await?;
            self.report_score(score);
        }
        Ok(())
    }

    /// Takes again the steps that the watchers have had, with no event, no pause and no clock.
    ///
    /// That can outlast a job, so it takes checkpoints too. Their clocks lag, and the next process takes the watchers'.
    async fn catch_up(&mut self, resume: Resume, pace: &mut Pace) -> Result<(), Ended> {
        let goal = resume.reported.steps.min(self.plan.total_steps());
        let new_move = resume.new_move(&self.history.trainer, goal, self.plan.total_steps());
        let reported = resume.reported;
        drop(resume.checkpoint);
        while self.steps < goal {
            let epoch = Epoch::new(self.plan, self.steps / self.plan.epoch_steps());
            let mut steps = epoch.steps().skip(self.steps % self.plan.epoch_steps());
            while steps.len() > 0 && self.steps < goal {
                if self.host.stopped().await {
                    self.checkpoint(Occasion::Stop).await?;
                    return Err(cancelled_at(goal));
                }
                self.checkpoint_before(None).await?;
                // Snapshots are handed over after their steps, so the watchers may lack the last few.
                let due = self.snapshots.due(self.steps, goal - self.steps);
                let lacking = due.into_iter().find(|&step| step > reported.snapshot_step);
                let most = pace.steps().min(lacking.unwrap_or(goal) - self.steps);
                let chunk = self.next_chunk(&epoch, &mut steps, most).await?;
                let watch = Stopwatch::start();
                self.engine.train(&chunk).await?;
                self.train_feed.map(Feed::check).transpose()?;
                if chunk[0].samples.len() == self.plan.batch_size() {
                    pace.observe(chunk.len(), watch.lap().seconds);
                }
                self.steps += chunk.len();
                if lacking == Some(self.steps) {
                    let Clocks { train_seconds, eval_seconds, .. } = reported.clocks;
                    let snapshot = Snapshot { step: self.steps, train_seconds, eval_seconds, digest: String::new() };
                    self.snapshots.add(snapshot, &self.engine.weights().await?);
                }
            }
        }
        self.stand_at(goal, reported.evaluated_step.min(goal), reported.clocks);
        self.history.slept |= reported.slept;
        self.history.moved = reported.moved.clone().or(new_move).or(self.history.moved.take());
        if self.history.moved != reported.moved {
            self.emit_restored(None);
        }
        Ok(())
    }

    fn emit_restored(&mut self, after: Option<String>) {
        self.emit(EventKind::Restored(Restored {
            step: self.steps,
            evaluated_step: self.evaluated_step,
            samples: self.totals.samples,
            clocks: self.clocks(),
            after,
            moved: self.history.moved.clone(),
            slept: self.history.slept,
        }));
    }
}

/// Takes every batch size of the run through the engine once, so that no compilation is on the race clock.
async fn warm_up(plan: &Plan, engine: &mut impl Engine) -> Result<(), EngineError> {
    let weights = engine.weights().await?;
    // Batch norm needs two samples.
    let most = if engine.is_warm_at_any_size() { 2 } else { usize::MAX };
    let samples: Vec<u32> = (0..plan.batch_size().min(most) as u32).collect();
    let mut sizes = vec![samples.len(), plan.last_batch_size().min(most)];
    sizes.dedup();
    let steps: Vec<_> =
        sizes.iter().enumerate().map(|(index, &size)| Step::new(index, &samples[..size], 0.0)).collect();
    engine.train(&steps).await?;
    let mut sizes: Vec<_> = test_batches(plan).map(|batch| batch.len().min(most)).collect();
    sizes.dedup();
    for size in sizes {
        engine.predict(0..size).await?;
    }
    engine.reset(&weights).await
}
