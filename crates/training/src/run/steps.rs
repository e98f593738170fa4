//! Takes a run's steps chunk by chunk, and its orders between them.

use derby_protocol::EventKind;
use derby_protocol::event::{Amended, Progress, Usage};
use derby_protocol::wire::Amendment;
use derby_spec::Plan;

use super::state::{Ended, Run, expect_count, is_sound};
use crate::amend::amended;
use crate::feed::Feed;
use crate::pace::Pace;
use crate::stopwatch::{self, Stopwatch};
use crate::{Engine, EngineError, Epoch, Host, Occasion, Order, Step};

/// Seconds of training between two `usage` events.
const USAGE_EVERY: f64 = 1.0;

impl<E: Engine, H: Host> Run<'_, E, H> {
    pub(super) async fn train_to_the_end(&mut self, pace: &mut Pace) -> Result<(), Ended> {
        if self.steps > self.evaluated_step && self.plan.next_evaluation(self.steps - 1) == self.steps {
            self.evaluate().await?;
        }
        let first_seconds = self.totals.train_seconds;
        let mut usage_seconds = first_seconds;
        for epoch in self.steps / self.plan.epoch_steps()..self.plan.spec().epochs() {
            let shuffling = Stopwatch::start();
            let epoch = Epoch::new(self.plan, epoch);
            self.totals.train_seconds += shuffling.lap().seconds;
            let mut steps = epoch.steps().skip(self.steps % self.plan.epoch_steps());
            while steps.len() > 0 {
                let order = self.order().await?;
                let wanted = match order {
                    Order::Continue => pace.steps(),
                    Order::Step => 1,
                    Order::Pause => continue,
                    Order::Stop => return Err(self.cancelled()),
                };
                let evaluation = self.plan.next_evaluation(self.steps);
                let chunk = self.next_chunk(&epoch, &mut steps, wanted.min(evaluation - self.steps)).await?;
                self.checkpoint_before(pace.expected_seconds(chunk.len())).await?;
                self.train(&chunk, pace).await?;
                if order == Order::Step {
                    self.snapshot_while_paused().await?;
                } else if self.snapshots.is_handover_due() {
                    self.hand_over_snapshots();
                }
                // A run that is shorter than the period still reports once.
                let is_last_chance = self.steps == self.plan.total_steps() && usage_seconds == first_seconds;
                if self.totals.train_seconds >= usage_seconds + USAGE_EVERY || is_last_chance {
                    usage_seconds = self.totals.train_seconds;
                    self.report_usage().await?;
                }
                if self.steps == evaluation {
                    // A test sample takes about a third of a training sample's time.
                    let test_steps = self.plan.test_batch_size().div_ceil(3 * self.plan.batch_size());
                    // A step in a pause gets its checkpoint after the evaluation, or a move could come between.
                    if !self.is_paused {
                        self.checkpoint_before(self.test_seconds.or(pace.expected_seconds(test_steps))).await?;
                    }
                    self.evaluate().await?;
                }
            }
        }
        Ok(())
    }

    /// Takes at most so many of an epoch's steps, with the rates in force and their samples at hand.
    pub(super) async fn next_chunk<'e>(
        &mut self,
        epoch: &Epoch<'_>,
        steps: &mut impl Iterator<Item = Step<'e>>,
        most: usize,
    ) -> Result<Vec<Step<'e>>, Ended> {
        let held = self.train_feed.map_or(usize::MAX, |feed| feed.window() / self.plan.batch_size());
        let mut chunk: Vec<_> = steps.take(most.min(held)).collect();
        if let Some(amended) = &self.amended {
            chunk.iter_mut().for_each(|step| step.learning_rate = amended.learning_rate(step.index));
        }
        if let Some(feed) = self.train_feed {
            let count = chunk.iter().map(|step| step.samples.len()).sum();
            self.wait_for_data(feed, epoch.samples_from(self.steps), count).await?;
        }
        Ok(chunk)
    }

    async fn order(&mut self) -> Result<Order, EngineError> {
        let mut order = self.host.order().await;
        if order == Order::Pause {
            self.snapshot_while_paused().await?;
            self.checkpoint(Occasion::Pause).await?;
            if !std::mem::replace(&mut self.is_paused, true) {
                self.emit(EventKind::Paused);
            }
            order = self.host.next_order().await;
        }
        if order == Order::Continue && std::mem::take(&mut self.is_paused) {
            self.emit(EventKind::Resumed);
        }
        if let Some(amendment) = self.host.amendment() {
            self.amend(&amendment);
        }
        Ok(order)
    }

    /// Takes an amendment, unless it is an old one, or changes the rate of a step that is done.
    fn amend(&mut self, amendment: &Amendment) {
        let before = self.spec();
        let plan = amended(before, amendment, self.steps).and_then(|spec| Plan::new(spec, self.plan.data()));
        let is_in_time = |plan: &Plan| plan.spec().first_step_at_other_rate(before).is_none_or(|at| at >= self.steps);
        let Some(plan) = plan.ok().filter(|plan| amendment.revision > self.revision && is_in_time(plan)) else {
            return;
        };
        self.revision = amendment.revision;
        self.emit(EventKind::Amended(Amended {
            revision: self.revision,
            step: self.steps,
            spec_digest: plan.spec().digest(),
            spec: Box::new(plan.spec().to_value()),
        }));
        self.amended = Some(plan);
    }

    /// Hands over the net as it is now, and any earlier snapshots with it.
    async fn snapshot_while_paused(&mut self) -> Result<(), EngineError> {
        if self.steps < self.plan.total_steps() && self.snapshots.admit_paused(self.steps) {
            let weights = self.engine.weights().await?;
            self.snapshot(self.steps, self.totals.train_seconds, &weights);
        }
        self.hand_over_snapshots();
        Ok(())
    }

    /// Trains a chunk, and takes the snapshots that fall within it. Its losses are one event, however it is cut.
    async fn train(&mut self, chunk: &[Step<'_>], pace: &mut Pace) -> Result<(), Ended> {
        let first_step = self.steps;
        let seconds_before = self.totals.train_seconds;
        let due = self.snapshots.due(first_step, chunk.len());
        let is_copied = !due.is_empty() && self.engine.copy_weights_after(&due);
        let mut losses = Vec::new();
        let mut unsound = None;
        for piece in chunk.split_inclusive(|step| !is_copied && due.contains(&(step.index + 1))) {
            unsound = self.train_on_the_clock(piece, pace, &mut losses).await?;
            if unsound.is_some() {
                break;
            }
            if !is_copied && due.contains(&self.steps) {
                let weights = self.engine.weights().await?;
                self.snapshot(self.steps, self.totals.train_seconds, &weights);
            }
        }
        let seconds = self.totals.train_seconds - seconds_before;
        if is_copied {
            let copies = due.into_iter().zip(self.engine.copied_weights().await?);
            for (step, weights) in copies.filter(|&(step, _)| step <= first_step + losses.len()) {
                self.snapshot(
                    step,
                    seconds_before + seconds * (step - first_step) as f64 / losses.len() as f64,
                    &weights,
                );
            }
        }
        // An epoch's last batch may be so short that the next full one would seem to stall.
        if chunk[0].samples.len() == self.plan.batch_size() {
            pace.observe(chunk.len(), seconds);
        }
        if !losses.is_empty() {
            let mut progress = Progress::default();
            (progress.first_step, progress.losses) = (first_step, losses);
            (progress.samples, progress.train_seconds) = (self.totals.samples, self.totals.train_seconds);
            progress.data_wait_seconds = self.totals.data_wait_seconds;
            progress.time = stopwatch::calendar_now();
            self.emit(EventKind::Progress(progress));
        }
        unsound.map_or(Ok(()), |loss| Err(self.diverged("training", loss.into())))
    }

    /// Takes some steps in one call to the engine, and adds their losses. Returns the loss that diverged, if one did.
    async fn train_on_the_clock(
        &mut self,
        steps: &[Step<'_>],
        pace: &Pace,
        all_losses: &mut Vec<f32>,
    ) -> Result<Option<f32>, Ended> {
        let frozen_before = self.host.frozen_seconds();
        let watch = Stopwatch::start();
        let losses = self.engine.train(steps).await?;
        let lap = watch.lap();
        expect_count(losses.len(), steps.len())?;
        self.train_feed.map(Feed::check).transpose()?;
        self.report_sleep(&lap, pace.expected_seconds(steps.len()), frozen_before);

        let sound = losses.iter().take_while(|&&loss| is_sound(loss.into())).count();
        // Steps after a divergence are thrown away, and their share of the time with them.
        self.totals.train_seconds += lap.seconds * sound as f64 / steps.len() as f64;
        self.totals.samples += steps[..sound].iter().map(|step| step.samples.len() as u64).sum::<u64>();
        self.steps += sound;
        all_losses.extend(&losses[..sound]);
        Ok(losses.get(sound).copied())
    }

    async fn report_usage(&mut self) -> Result<(), EngineError> {
        let mut usage = Usage::default();
        usage.devices = self.engine.usage().await?;
        if !usage.devices.is_empty() {
            self.emit(EventKind::Usage(usage));
        }
        Ok(())
    }
}
