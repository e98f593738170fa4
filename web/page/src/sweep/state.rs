//! The form for the next sweep, and the results of the latest.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::setting::SweptSetting;
use crate::agents::RunState;
use crate::history::MOST_OVERLAID;
use crate::race::plot::{self, XAxis};
use crate::race::{Lane, Race};
use crate::shell::{Effect, StorageKey};

/// The most races of a sweep: the one on the page, and those that lie over it.
pub(super) const MOST_RACES: usize = MOST_OVERLAID + 1;

/// How much its loss curves are smoothed, since several noisy ones would hide each other.
const SMOOTHING: f64 = 0.8;

#[derive(Default)]
pub(crate) struct SweepState {
    pub(super) setting: SweptSetting,
    /// The values as the user has typed them, or `None` for the suggested ones.
    pub(super) typed: Option<String>,
    /// Why the last attempt could not run.
    pub(super) problem: Option<String>,
    pub(super) latest: Option<Sweep>,
}

impl SweepState {
    /// Takes up the stored sweep, if there is one.
    pub(crate) fn read(json: Option<&str>) -> Self {
        let latest = json.and_then(|json| serde_json::from_str::<Sweep>(json).ok());
        let latest = latest.filter(|sweep| sweep.runs.len() <= MOST_RACES);
        Self { setting: latest.as_ref().map(|sweep| sweep.setting).unwrap_or_default(), latest, ..Self::default() }
    }

    pub(super) fn values(&self, draft: &Value) -> String {
        self.typed.clone().unwrap_or_else(|| self.setting.suggestions(draft))
    }
}

/// A sweep that has begun. This is also its stored form.
#[derive(Serialize, Deserialize)]
pub(super) struct Sweep {
    pub setting: SweptSetting,
    /// The name of the net that it varies.
    pub net: String,
    /// The accuracy of blind guesses in percent, or `None` on a synthetic set, where only the speed means anything.
    pub chance: Option<f64>,
    /// The accuracy that its runs start from, if that is known.
    pub first_accuracy: Option<f64>,
    pub runs: Vec<Run>,
    pub is_running: bool,
}

impl Sweep {
    /// Returns the index of the run that is under way.
    pub(super) fn present(&self) -> Option<usize> {
        self.runs.iter().position(|run| run.outcome.is_none()).filter(|_| self.is_running)
    }

    /// Returns what its curves run along. Steps of different sizes cannot be compared.
    pub(super) fn along(&self) -> XAxis {
        if self.setting == SweptSetting::BatchSize { XAxis::Samples } else { XAxis::Steps }
    }

    pub(super) fn store(&self) -> Effect {
        Effect::StoreText(StorageKey::Sweep, serde_json::to_string(self).into_iter().collect())
    }
}

/// One of a sweep's races.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    /// Its value as the user has typed it.
    pub typed: String,
    /// Its value as it stands in the spec.
    pub value: Value,
    /// Its race's name.
    pub name: String,
    /// Its spec's digest.
    pub digest: String,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Finished,
    Diverged,
    Stopped,
    Failed,
    /// Its learning rate was changed on the way, as is possible after a reload. It says nothing of its value.
    Amended,
}

/// What a race came to in its best lane. It has its own curves, since the race may leave the page.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub ending: Ending,
    pub correct: usize,
    pub total: usize,
    pub test_loss: Option<f64>,
    pub seconds: f64,
    pub images_per_second: Option<f64>,
    pub losses: Vec<[f64; 2]>,
    pub accuracies: Vec<[f64; 2]>,
}

impl Outcome {
    /// Sums a race up as far as it has got, by the lane that finished first or else got furthest.
    pub(super) fn of(race: &Race, along: XAxis) -> Option<Self> {
        let reach = |lane: &Lane| (lane.state() == RunState::Finished, lane.record.losses.len());
        let quicker = |a: &Lane, b: &Lane| b.record.seconds().total_cmp(&a.record.seconds());
        let lane = race.lanes.iter().max_by(|a, b| reach(a).cmp(&reach(b)).then_with(|| quicker(a, b)))?;
        let record = &lane.record;
        let last = record.evaluations.last();
        let finite = |points: Vec<[f64; 2]>| points.into_iter().filter(|[_, value]| value.is_finite()).collect();
        Some(Self {
            ending: match lane.state() {
                RunState::Finished => Ending::Finished,
                RunState::Diverged => Ending::Diverged,
                RunState::Failed => Ending::Failed,
                _ => Ending::Stopped,
            },
            correct: last.map_or(0, |last| last.correct),
            total: last.map_or(0, |last| last.total),
            test_loss: last.map(|last| last.loss),
            seconds: record.seconds(),
            images_per_second: record.images_per_second(),
            losses: plot::smoothed(finite(plot::loss_points(record, &race.plan, along)), SMOOTHING),
            accuracies: plot::accuracy_points(record, &race.plan, along),
        })
    }

    pub(super) fn accuracy(&self) -> Option<f64> {
        (self.total > 0).then(|| self.correct as f64 / self.total as f64)
    }
}
