//! Finds the plain reason for a poor result. Each rule needs both a symptom in the run and a cause in its spec.

use derby_protocol::event::Evaluated;
use derby_protocol::{EventKind, Record};
use derby_spec::{Optimizer, Plan};
use serde_json::Value;

use crate::race::Race;
use crate::ui::format;

/// The share of the way from chance to all right, below which a result is poor.
const POOR: f64 = 0.85;

/// A result that is this far below the spec's own target is poor too.
const CLEAR_MISS: f64 = 0.05;

/// The multiples of an optimizer's usual rate from which a rate is far too high, and up to which it is far too low.
const FAR_TOO_HIGH: f64 = 8.0;
const FAR_TOO_LOW: f64 = 0.035;

/// Fewer steps than this are too few for any net, and the fix aims for [`ENOUGH_STEPS`].
const FEW_STEPS: usize = 60;
const ENOUGH_STEPS: usize = 300;

/// So many training images or fewer are too few, and the fix takes [`ENOUGH_IMAGES`].
const FEW_IMAGES: usize = 1000;
const ENOUGH_IMAGES: usize = 10_000;

/// A batch that is a safe choice for any net.
const USUAL_BATCH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    Diverged,
    RateTooHigh,
    RateTooLow,
    FewImages,
    FewSteps,
    Overfitting,
}

#[derive(Debug, PartialEq)]
pub(super) struct Advice {
    pub reason: Reason,
    /// One sentence or two, with its terms in brackets.
    pub text: String,
    pub fix: Fix,
}

/// One change to a spec.
#[derive(Debug, PartialEq)]
pub(super) struct Fix {
    /// The text of its button.
    pub label: String,
    pub pointer: &'static str,
    pub value: Value,
}

/// Judges a race that is over by a lane that finished, or else by one that diverged.
pub(super) fn of_race(race: &Race) -> Option<Advice> {
    let records = || race.lanes.iter().map(|lane| &lane.record);
    let finished = records().find(|record| matches!(record.closing, Some(EventKind::Finished(_))));
    of_run(&race.plan, finished.or_else(|| records().find(|record| has_diverged(record)))?)
}

pub(super) fn of_run(plan: &Plan, record: &Record) -> Option<Advice> {
    let rate = Rate::of(plan);
    if has_diverged(record) {
        let text = format!(
            "The [loss] exploded, as it does when the [learning rate] is too high: it was {}.",
            format::setting(rate.highest)
        );
        return Some(Advice { reason: Reason::Diverged, text, fix: rate.lowered(plan) });
    }
    // Made-up images have nothing to learn, so no accuracy is poor there.
    let last = record.evaluations.last().filter(|_| plan.spec().synthetic().is_none())?;
    let chance = 1.0 / plan.data().classes as f64;
    let misses_target = plan.spec().target_accuracy().is_some_and(|target| last.accuracy() < target - CLEAR_MISS);
    let run = Run { plan, record, last, is_poor: misses_target || last.accuracy() - chance < POOR * (1.0 - chance) };
    run.rate_too_high(&rate)
        .or_else(|| run.rate_too_low(&rate))
        .or_else(|| run.overfitting())
        .or_else(|| run.few_images())
        .or_else(|| run.few_steps())
}

fn has_diverged(record: &Record) -> bool {
    matches!(record.closing, Some(EventKind::Diverged(_)))
}

/// A run's learning rate, beside the one that usually suits its optimizer.
struct Rate {
    /// The optimizer's own, or a higher one that was set during the run.
    highest: f64,
    /// The highest that held after the first tenth of the run.
    lasting: f64,
    usual: f64,
}

impl Rate {
    fn of(plan: &Plan) -> Self {
        let optimizer = plan.spec().optimizer();
        let usual = match optimizer {
            // Momentum adds the steps up, to 1 / (1 - momentum) times their size.
            Optimizer::Sgd { momentum, .. } => (0.5 * (1.0 - momentum)).clamp(0.001, 0.1),
            Optimizer::Adadelta { .. } => 1.0,
            _ => 0.003,
        };
        let changes = plan.spec().rate_changes().iter().filter(|change| change.step < plan.total_steps());
        let highest = changes.clone().map(|change| change.lr).fold(optimizer.lr(), f64::max);
        let lasting = changes.fold(optimizer.lr(), |so_far, change| {
            if change.step <= plan.total_steps() / 10 { change.lr } else { so_far.max(change.lr) }
        });
        Self { highest, lasting, usual }
    }

    fn lowered(&self, plan: &Plan) -> Fix {
        if self.highest > plan.spec().optimizer().lr() {
            return Self::unchanged();
        }
        Self::set_to(self.usual.min(self.highest / 10.0))
    }

    fn raised(&self, plan: &Plan) -> Fix {
        if plan.spec().rate_changes().is_empty() { Self::set_to(self.usual) } else { Self::unchanged() }
    }

    fn unchanged() -> Fix {
        Fix { label: "Drop the changes of rate".into(), pointer: "/rate_changes", value: Value::Null }
    }

    fn set_to(rate: f64) -> Fix {
        let text = format::setting(rate);
        let value = text.parse::<f64>().unwrap_or(rate).into();
        Fix { label: format!("Use learning rate {text}"), pointer: "/optimizer/lr", value }
    }
}

/// A run that has finished, on real images.
struct Run<'a> {
    plan: &'a Plan,
    record: &'a Record,
    last: &'a Evaluated,
    is_poor: bool,
}

impl Run<'_> {
    /// Returns the loss of a net that knows nothing, and says so.
    fn chance_loss(&self) -> f64 {
        (self.plan.data().classes as f64).ln()
    }

    /// Returns the mean training loss of the last tenth of the steps.
    fn late_loss(&self) -> f64 {
        let losses = &self.record.losses;
        let late = &losses[losses.len() - losses.len().div_ceil(10)..];
        late.iter().map(|&loss| f64::from(loss)).sum::<f64>() / late.len() as f64
    }

    /// Returns whether the net is still wrong on its own training images. If it is not, the rate has done its job.
    fn fits_badly(&self) -> bool {
        self.late_loss() > 0.1 * self.chance_loss()
    }

    fn rate_too_high(&self, rate: &Rate) -> Option<Advice> {
        // A net can be right on most images and yet wildly sure of its mistakes.
        let is_unsettled = (self.is_poor || self.last.loss > self.chance_loss()) && self.fits_badly();
        (is_unsettled && rate.highest >= FAR_TOO_HIGH * rate.usual).then(|| Advice {
            reason: Reason::RateTooHigh,
            text: format!(
                "The [learning rate] of {} is far too high: each [step] overshoots, so the net never settles.",
                format::setting(rate.highest)
            ),
            fix: rate.lowered(self.plan),
        })
    }

    /// Loaded weights are tuned at low rates on purpose.
    fn rate_too_low(&self, rate: &Rate) -> Option<Advice> {
        let is_slow = self.is_poor && self.fits_badly() && self.plan.spec().init().is_none();
        (is_slow && rate.lasting <= FAR_TOO_LOW * rate.usual).then(|| Advice {
            reason: Reason::RateTooLow,
            text: format!(
                "The [learning rate] of {} is far too low: each [step] hardly changes the net.",
                format::setting(rate.lasting)
            ),
            fix: rate.raised(self.plan),
        })
    }

    /// Returns the fix for a run on few images, if its set has many more.
    fn more_images(&self) -> Option<Fix> {
        let used = self.plan.data().train;
        let all = self.plan.spec().source().map_or(derby_dataset::BUILT_IN[0].1.train, |set| set.train);
        let more = all.min(ENOUGH_IMAGES);
        (used <= FEW_IMAGES && more >= 2 * used).then(|| Fix {
            label: format!("Train on {} images", format::count(more as u64)),
            pointer: "/data/train_limit",
            value: more.into(),
        })
    }

    fn few_images(&self) -> Option<Advice> {
        let fix = self.more_images().filter(|_| self.is_poor)?;
        let images = format!("{} [training images]", format::count(self.plan.data().train as u64));
        let text = match self.plan.total_steps() {
            ..FEW_STEPS => format!("The net took only {} in all, on {images}: too few to learn much.", self.steps()),
            _ => format!("The net saw only {images}, too few to learn much."),
        };
        Some(Advice { reason: Reason::FewImages, text, fix })
    }

    fn few_steps(&self) -> Option<Advice> {
        if !self.is_poor || self.plan.total_steps() >= FEW_STEPS {
            return None;
        }
        let smaller_batches = self.plan.data().train.div_ceil(USUAL_BATCH) * self.plan.spec().epochs();
        let fix = if smaller_batches >= 2 * FEW_STEPS {
            Fix { label: format!("Use batches of {USUAL_BATCH}"), pointer: "/batch_size", value: USUAL_BATCH.into() }
        } else {
            epochs_fix("Train for", ENOUGH_STEPS.div_ceil(self.plan.epoch_steps()))
        };
        let text = format!("The net took only {} in all, too few to learn much.", self.steps());
        Some(Advice { reason: Reason::FewSteps, text, fix })
    }

    fn steps(&self) -> String {
        let steps = self.plan.total_steps();
        format!("{steps} [step{}]", if steps == 1 { "" } else { "s" })
    }

    /// The test loss of a healthy run wobbles, so it must stay well above its lowest, and far above the training loss.
    fn overfitting(&self) -> Option<Advice> {
        let evaluations = &self.record.evaluations;
        let lowest = evaluations.iter().min_by(|a, b| a.loss.total_cmp(&b.loss))?;
        let is_high = |at: &Evaluated| at.step > lowest.step && at.loss > (1.1 * lowest.loss).max(lowest.loss + 0.05);
        let has_risen = evaluations.iter().rev().take(3).all(is_high);
        let epochs = lowest.step.div_ceil(self.plan.epoch_steps()).max(1);
        (has_risen && self.late_loss() < 0.5 * lowest.loss && epochs < self.plan.spec().epochs()).then(|| Advice {
            reason: Reason::Overfitting,
            text: format!(
                "The [test loss] rose from {} to {} while the [training loss] fell. That is [overfitting].",
                format::loss(lowest.loss),
                format::loss(self.last.loss)
            ),
            fix: self.more_images().unwrap_or_else(|| epochs_fix("Stop after", epochs)),
        })
    }
}

fn epochs_fix(verb: &str, epochs: usize) -> Fix {
    Fix { label: format!("{verb} {}", format::counted(epochs, "epoch")), pointer: "/epochs", value: epochs.into() }
}
