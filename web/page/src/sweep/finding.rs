//! Which of a sweep's runs did best, and how far that can be trusted.

use std::cmp::Ordering;

use super::setting::SweptSetting;
use super::state::{Ending, Outcome, Sweep};
use crate::ui::format;

/// What a sweep has found.
pub(super) struct Finding {
    /// The index of the best run.
    pub best: usize,
    pub headline: String,
    /// What else the reader should know before using the best value.
    pub remarks: Vec<String>,
}

impl Finding {
    /// Ranks the runs that finished by their last accuracy and then their test loss, or on a synthetic set by speed.
    pub(super) fn of(sweep: &Sweep) -> Option<Self> {
        let outcomes = sweep.runs.iter().enumerate().filter_map(|(index, run)| Some((index, run.outcome.as_ref()?)));
        let mut ranked: Vec<_> = outcomes.filter(|(_, outcome)| outcome.ending == Ending::Finished).collect();
        let merit = |outcome: &Outcome| match sweep.chance {
            Some(_) => (outcome.accuracy(), outcome.test_loss.map(|loss| -loss)),
            None => (outcome.images_per_second, None),
        };
        ranked.sort_by(|(_, a), (_, b)| merit(b).partial_cmp(&merit(a)).unwrap_or(Ordering::Equal));
        let &(best, outcome) = ranked.first()?;
        let named = |index: usize| sweep.setting.with_value(&sweep.runs[index].typed);
        if sweep.chance.is_none() {
            let speed = format::figure(outcome.images_per_second.unwrap_or_default());
            return Some(Self {
                best,
                headline: format::sentence(&format!("{} was fastest: {speed} images/s", named(best))),
                remarks: vec!["The images are made up, so the accuracy means nothing.".into()],
            });
        }
        let accuracy = format::percent(outcome.accuracy().unwrap_or_default());
        let rival = ranked.get(1).filter(|(_, rival)| is_within_noise(outcome, rival));
        let remark = match rival {
            _ if sweep.setting == SweptSetting::Seed => {
                Some("Seeds differ only by luck. A smaller gap than this between two nets means little.".into())
            }
            Some(&(rival, _)) => {
                Some(format::sentence(&format!("{} came so close that luck may have decided", named(rival))))
            }
            None => edge(sweep, best)
                .map(|way| format!("It is the {way}est value tried, so a {way}er one may do better still.")),
        };
        let unfinished = sweep.runs.iter().any(|run| {
            run.outcome.as_ref().is_none_or(|outcome| ![Ending::Finished, Ending::Diverged].contains(&outcome.ending))
        });
        Some(Self {
            best,
            headline: format::sentence(&format!("{} did best: {accuracy} of the test images right", named(best))),
            remarks: if unfinished {
                vec!["Not every value was tried to the end.".into()]
            } else {
                remark.into_iter().collect()
            },
        })
    }
}

/// Returns whether the gap between two accuracies is under the standard error of the better, for so few test images.
fn is_within_noise(best: &Outcome, rival: &Outcome) -> bool {
    let [ours, theirs] = [best, rival].map(|outcome| outcome.accuracy().unwrap_or_default());
    ours - theirs <= (ours * (1.0 - ours) / best.total.max(1) as f64).sqrt()
}

/// Returns `high` or `low`, if the best value lies at that end of those tried and the scale goes on beyond it.
fn edge(sweep: &Sweep, best: usize) -> Option<&'static str> {
    let own = sweep.runs[best].value.as_f64().filter(|_| sweep.setting.is_scale())?;
    let values = || sweep.runs.iter().filter_map(|run| run.value.as_f64());
    let is_least_possible =
        own == 0.0 || own == 1.0 && matches!(sweep.setting, SweptSetting::BatchSize | SweptSetting::Epochs);
    if values().all(|value| value <= own) {
        return Some("high");
    }
    (values().all(|value| value >= own) && !is_least_possible).then_some("low")
}
