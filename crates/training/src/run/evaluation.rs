//! Scores the net on the test samples.

use std::ops::Range;

use derby_protocol::EventKind;
use derby_spec::Plan;

use super::state::{Ended, Run, expect_count, is_sound};
use crate::feed::Feed;
use crate::score::Score;
use crate::stopwatch::Stopwatch;
use crate::{Engine, Host};

impl<E: Engine, H: Host> Run<'_, E, H> {
    pub(super) async fn evaluate(&mut self) -> Result<(), Ended> {
        let (score, seconds) = self.score().await?;
        self.totals.eval_seconds += seconds;
        self.report_score(score);
        Ok(())
    }

    /// Predicts every test sample. Returns the result, and the seconds that it took.
    pub(super) async fn score(&mut self) -> Result<(Score, f64), Ended> {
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
        if !is_sound(score.loss()) {
            return Err(self.diverged("test", score.loss()));
        }
        Ok((score, seconds))
    }

    pub(super) fn report_score(&mut self, score: Score) {
        self.evaluated_step = self.steps;
        let mut evaluated = score.finish(|matrix| self.host.store_confusion(matrix));
        evaluated.step = self.steps;
        (evaluated.train_seconds, evaluated.eval_seconds) = (self.totals.train_seconds, self.totals.eval_seconds);
        if self.plan.spec().target_accuracy().is_some_and(|target| evaluated.accuracy() >= target) {
            self.totals.target_seconds.get_or_insert(evaluated.seconds());
        }
        self.emit(EventKind::Evaluated(evaluated));
    }

    pub(super) fn read_first_tests_ahead(&self) {
        self.test_feed.inspect(|feed| drop(feed.request(0..self.plan.data().test as u32, 0)));
    }
}

pub(super) fn test_batches(plan: &Plan) -> impl Iterator<Item = Range<usize>> + use<> {
    let (count, size) = (plan.data().test, plan.test_batch_size());
    (0..count).step_by(size).map(move |first| first..count.min(first + size))
}
