use std::ops::Range;

use derby_dataset::Dataset;
use derby_protocol::event::{self, Amended, Clocks, Finished, Notice, Progress, Restored, Snapshot, Started, Usage};
use derby_protocol::resume::Trainer;
use derby_protocol::wire::Amendment;
use derby_protocol::{Event, EventKind};
use derby_spec::{Plan, Spec, Weights};
use sha2::{Digest, Sha256};

use crate::amend::amended;
use crate::checkpoint::{Checkpoint, CheckpointError, Header};
use crate::feed::Feed;
use crate::pace::Pace;
use crate::score::Score;
use crate::snapshots::Snapshots;
use crate::stopwatch::{self, Lap, Stopwatch};
use crate::{Engine, EngineError, Epoch, Host, Occasion, Order, Resume, Step};

/// A loss above this ends the run as diverged.
const LARGEST_LOSS: f64 = 1e6;

/// Seconds of training between two `usage` events.
const USAGE_EVERY: f64 = 1.0;

/// Trains `plan` on an engine that was built for it and for `data`.
///
/// `setup_seconds` is the time that the caller spent on set-up. Returns the closing event, which the host has also had.
pub async fn run(
    plan: &Plan,
    data: &Dataset,
    engine: &mut impl Engine,
    host: &mut impl Host,
    setup_seconds: f64,
) -> EventKind {
    run_from(plan, data, engine, host, setup_seconds, Resume::default()).await
}

/// Does the same as [`run`], from where an interruption left the run. One that cannot go on from there ends as failed.
pub async fn run_from(
    plan: &Plan,
    data: &Dataset,
    engine: &mut impl Engine,
    host: &mut impl Host,
    setup_seconds: f64,
    resume: Resume,
) -> EventKind {
    let mut run = Run {
        snapshots: Snapshots::new(plan, host.snapshot_period()),
        plan,
        amended: None,
        revision: 0,
        data,
        engine,
        host,
        seq: resume.reported.next_seq,
        steps: 0,
        evaluated_step: 0,
        is_paused: resume.reported.is_paused,
        history: History::default(),
        saved: None,
        since_saved: Stopwatch::start(),
        totals: Finished::default(),
        test_seconds: None,
        train_feed: Feed::of(data.parts()[0], plan.batch_size()),
        test_feed: Feed::of(data.parts()[1], plan.test_batch_size()),
    };
    let closing = match run.until_finished(setup_seconds, resume).await {
        Ok(()) => EventKind::Finished(run.totals.clone()),
        Err(Ended(closing)) => *closing,
    };
    run.hand_over_snapshots();
    run.emit(closing.clone());
    closing
}

/// The closing event of a run that did not finish.
struct Ended(Box<EventKind>);

impl From<EngineError> for Ended {
    fn from(error: EngineError) -> Self {
        Self(Box::new(EventKind::failed(error.to_string())))
    }
}

impl From<CheckpointError> for Ended {
    fn from(error: CheckpointError) -> Self {
        Self(Box::new(EventKind::failed(format!("The run cannot go on from its checkpoint: {error}."))))
    }
}

/// What a checkpoint says of how a run has come this far.
#[derive(Default)]
struct History {
    part: String,
    trainer: Trainer,
    moved: Option<String>,
    slept: bool,
    /// That of the earlier parts.
    communication_seconds: Option<f64>,
}

struct Run<'a, E, H> {
    plan: &'a Plan,
    /// The plan with the latest amendment's rates. In all else it is the same.
    amended: Option<Plan>,
    /// That amendment's revision.
    revision: usize,
    snapshots: Snapshots,
    data: &'a Dataset,
    engine: &'a mut E,
    host: &'a mut H,
    seq: usize,
    /// Steps done.
    steps: usize,
    /// The step of the latest evaluation, or 0.
    evaluated_step: usize,
    is_paused: bool,
    history: History,
    /// The run's [position](Self::position) at its latest checkpoint.
    saved: Option<[usize; 3]>,
    since_saved: Stopwatch,
    totals: Finished,
    /// What the latest full batch of test samples took.
    test_seconds: Option<f64>,
    /// A set in memory has no feeds.
    train_feed: Option<Feed<'a>>,
    test_feed: Option<Feed<'a>>,
}

impl<E: Engine, H: Host> Run<'_, E, H> {
    async fn until_finished(&mut self, setup_seconds: f64, resume: Resume) -> Result<(), Ended> {
        let mut pace = self.start(setup_seconds, resume).await?;
        let ended = self.train_to_the_end(&mut pace).await;
        match &ended {
            Ok(()) => self.checkpoint(Occasion::End).await?,
            Err(Ended(closing)) if matches!(**closing, EventKind::Cancelled(_)) => {
                self.checkpoint(Occasion::Stop).await?
            }
            Err(_) => {}
        }
        self.totals.communication_seconds = self.communication_seconds();
        ended
    }

    async fn train_to_the_end(&mut self, pace: &mut Pace) -> Result<(), Ended> {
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
                    self.checkpoint_before(self.test_seconds.or(pace.expected_seconds(test_steps))).await?;
                    self.evaluate().await?;
                }
            }
        }
        Ok(())
    }

    /// Takes at most so many of an epoch's steps, with the rates in force and their samples at hand.
    async fn next_chunk<'e>(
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

    fn snapshot(&mut self, step: usize, train_seconds: f64, weights: &Weights) {
        let eval_seconds = self.totals.eval_seconds;
        self.snapshots.add(Snapshot { step, train_seconds, eval_seconds, digest: String::new() }, weights);
    }

    fn hand_over_snapshots(&mut self) {
        if let Some((mut snapshots, weights)) = self.snapshots.take() {
            self.host.store_snapshots(&mut snapshots, weights);
            self.emit(EventKind::Snapshots(event::Snapshots { snapshots }));
        }
    }

    /// Waits until the first `count` of the `upcoming` samples are in memory, with the other clocks stopped.
    async fn wait_for_data(
        &mut self,
        feed: Feed<'_>,
        upcoming: impl Iterator<Item = u32>,
        count: usize,
    ) -> Result<(), Ended> {
        let watch = Stopwatch::start();
        let samples = feed.request(upcoming, count);
        while !feed.wait_for(&samples)? {
            if self.host.stopped().await {
                return Err(self.cancelled());
            }
        }
        *self.totals.data_wait_seconds.get_or_insert(0.0) += watch.lap().seconds;
        Ok(())
    }

    fn read_first_tests_ahead(&self) {
        self.test_feed.inspect(|feed| drop(feed.request(0..self.plan.data().test as u32, 0)));
    }

    /// Brings the engine and the watchers to where the run's next new step is. Returns the pace to start with.
    async fn start(&mut self, setup_seconds: f64, resume: Resume) -> Result<Pace, Ended> {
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

    /// Returns the spec in force.
    fn spec(&self) -> &Spec {
        self.amended.as_ref().unwrap_or(self.plan).spec()
    }

    async fn restore(&mut self, checkpoint: &Checkpoint) -> Result<(), Ended> {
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

    fn stand_at(&mut self, steps: usize, evaluated_step: usize, clocks: Clocks) {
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

    fn clocks(&self) -> Clocks {
        let Finished { train_seconds, eval_seconds, target_seconds, data_wait_seconds, .. } = self.totals;
        Clocks { train_seconds, eval_seconds, target_seconds, data_wait_seconds }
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
            if !is_sound(score.loss()) {
                return Err(self.diverged("test", score.loss()));
            }
            self.report_score(score);
        }
        Ok(())
    }

    /// Takes again the steps that the watchers have had, with no event, no pause and no clock.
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
                    return Err(cancelled_at(goal));
                }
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
        self.history.moved = new_move.or(reported.moved.clone()).or(self.history.moved.take());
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

    /// Returns what tells one checkpoint of a run from the next.
    fn position(&self) -> [usize; 3] {
        [self.steps, self.evaluated_step, self.revision]
    }

    async fn checkpoint_before(&mut self, busy_seconds: Option<f64>) -> Result<(), EngineError> {
        let seconds_since = self.since_saved.lap().seconds;
        self.checkpoint(Occasion::Between { seconds_since, busy_seconds: busy_seconds.unwrap_or_default() }).await
    }

    async fn checkpoint(&mut self, occasion: Occasion) -> Result<(), EngineError> {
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

    fn communication_seconds(&self) -> Option<f64> {
        let parts = [self.history.communication_seconds, self.engine.communication_seconds()];
        parts.into_iter().flatten().reduce(|earlier, own| earlier + own)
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

    async fn evaluate(&mut self) -> Result<(), Ended> {
        let (score, seconds) = self.score().await?;
        self.totals.eval_seconds += seconds;
        if !is_sound(score.loss()) {
            return Err(self.diverged("test", score.loss()));
        }
        self.report_score(score);
        Ok(())
    }

    /// Predicts every test sample. Returns the result, and the seconds that it took.
    async fn score(&mut self) -> Result<(Score, f64), Ended> {
        let mut seconds = 0.0;
        let classes = self.plan.data().classes;
        let mut score = Score::new(classes);
        for batch in test_batches(self.plan) {
            if self.host.stopped().await {
                return Err(self.cancelled());
            }
            if let Some(feed) = self.test_feed {
                self.wait_for_data(feed, batch.start as u32..self.plan.data().test as u32, batch.len()).await?;
            }
            let frozen_before = self.host.frozen_seconds();
            let watch = Stopwatch::start();
            let logits = self.engine.predict(batch.clone()).await?;
            self.test_feed.map(Feed::check).transpose()?;
            expect_count(logits.len(), batch.len() * classes)?;
            score.add(&logits, &batch.clone().map(|sample| self.data.parts()[1].label(sample)).collect::<Vec<_>>());
            let lap = watch.lap();
            seconds += lap.seconds;
            self.report_sleep(&lap, self.test_seconds, frozen_before);
            if batch.len() == self.plan.test_batch_size() {
                self.test_seconds = Some(lap.seconds);
            }
        }
        self.read_first_tests_ahead();
        Ok((score, seconds))
    }

    fn report_score(&mut self, score: Score) {
        self.evaluated_step = self.steps;
        let mut evaluated = score.finish(|matrix| self.host.store_confusion(matrix));
        evaluated.step = self.steps;
        (evaluated.train_seconds, evaluated.eval_seconds) = (self.totals.train_seconds, self.totals.eval_seconds);
        if self.plan.spec().target_accuracy().is_some_and(|target| evaluated.accuracy() >= target) {
            self.totals.target_seconds.get_or_insert(evaluated.seconds());
        }
        self.emit(EventKind::Evaluated(evaluated));
    }

    async fn report_usage(&mut self) -> Result<(), EngineError> {
        let mut usage = Usage::default();
        usage.devices = self.engine.usage().await?;
        if !usage.devices.is_empty() {
            self.emit(EventKind::Usage(usage));
        }
        Ok(())
    }

    fn report_sleep(&mut self, lap: &Lap, expected_seconds: Option<f64>, frozen_before: f64) {
        if let Some(seconds) = lap.sleep(expected_seconds, self.host.frozen_seconds() - frozen_before) {
            let message =
                format!("The device slept or was frozen for {seconds:.0} s, so this run's times are unreliable.");
            self.history.slept = true;
            self.emit(EventKind::Slept(Notice::at(self.steps, message)));
        }
    }

    fn cancelled(&self) -> Ended {
        cancelled_at(self.steps)
    }

    fn diverged(&self, which: &str, loss: f64) -> Ended {
        let value =
            if loss.is_finite() { format!("reached {loss:.1e}") } else { "is no longer a finite number".into() };
        let spec = self.spec();
        let rate = spec.rate_at(self.steps.saturating_sub(1));
        let hint = match self.steps {
            0 => "No weight has moved yet, so check `data.mean` and `data.std`.".into(),
            _ if rate == spec.optimizer().lr() => format!("Try a lower learning rate: `optimizer.lr` is {rate:?}."),
            _ => format!("Try a lower learning rate: `rate_changes` has set it to {rate:?}."),
        };
        let message = format!("The {which} loss {value} at step {}. {hint}", self.steps);
        Ended(Box::new(EventKind::Diverged(Notice::at(self.steps, message))))
    }

    fn emit(&mut self, kind: EventKind) {
        self.host.emit(Event::new(self.seq, kind));
        self.seq += 1;
    }
}

fn cancelled_at(step: usize) -> Ended {
    Ended(Box::new(EventKind::Cancelled(Notice::at(step, format!("Stopped at step {step}.")))))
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

fn test_batches(plan: &Plan) -> impl Iterator<Item = Range<usize>> + use<> {
    let (count, size) = (plan.data().test, plan.test_batch_size());
    (0..count).step_by(size).map(move |first| first..count.min(first + size))
}

/// False for NaN too.
fn is_sound(loss: f64) -> bool {
    loss.abs() <= LARGEST_LOSS
}

fn expect_count(got: usize, wanted: usize) -> Result<(), EngineError> {
    if got == wanted {
        Ok(())
    } else {
        Err(EngineError::new(format!("The engine gave {got} numbers in place of {wanted}.")))
    }
}
