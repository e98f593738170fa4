//! Checks the reader's guess against the real runs.

use derby_protocol::catalogue::{Lesson, Measure, Pick};
use derby_protocol::{EventKind, Record};
use serde::{Deserialize, Serialize};

use crate::lab;
use crate::race::Race;

/// What a lesson's runs came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// The results, each with its name. A run that diverged has none.
    pub figures: Vec<(String, Option<f64>)>,
    /// The choices that held.
    pub right: Vec<usize>,
    /// The timing of each run.
    pub timings: Vec<Timing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// The time of training plus evaluation.
    pub seconds: f64,
    pub images_per_second: Option<f64>,
}

/// Checks a guess about the size at which a GPU overtakes a CPU, against the lab's matrix products.
pub(super) fn of_experiment(lesson: &Lesson, experiment: &Race) -> Check {
    let crossovers = lab::crossovers(experiment).into_iter();
    let figures: Vec<_> =
        crossovers.map(|(lane, _, at)| (lane.name.clone(), at.with_copies.map(|side| side as f64))).collect();
    let right = band_of(lesson, figures.iter().filter_map(|(_, side)| *side).fold(f64::INFINITY, f64::min));
    Check { figures, right, timings: Vec::new() }
}

/// Checks a guess against a record of each of the lesson's runs.
pub(super) fn of_runs(lesson: &Lesson, records: &[&Record]) -> Check {
    let figure = |record: &Record| match lesson.guess.measure {
        _ if !matches!(record.closing, Some(EventKind::Finished(_))) => None,
        Measure::Accuracy => record.accuracy(),
        Measure::TestLoss => record.evaluations.last().map(|at| at.loss),
        Measure::Seconds => Some(record.seconds()),
        Measure::ImagesPerSecond => record.images_per_second(),
        _ => Some(record.train_seconds / record.losses.len() as f64),
    };
    let values: Vec<_> = records.iter().map(|record| figure(record)).collect();
    let best = |better: fn(f64, f64) -> f64| {
        let best = values.iter().flatten().copied().reduce(better);
        (0..values.len()).filter(|&index| best.is_some() && values[index] == best).collect()
    };
    let mut figures: Vec<_> = lesson.runs.iter().map(|(name, _)| name.clone()).zip(values.clone()).collect();
    let mut last = values[values.len() - 1];
    if lesson.guess.measure == Measure::StepRatio {
        last = values[0].zip(last).map(|(first, last)| first / last);
        figures.push(("The first over the last".into(), last));
    }
    let right = match lesson.guess.pick {
        Some(Pick::Lowest) => best(f64::min),
        Some(_) => best(f64::max),
        None => last.map(|figure| band_of(lesson, figure)).unwrap_or_default(),
    };
    let timing = |record: &&Record| Timing { seconds: record.seconds(), images_per_second: record.images_per_second() };
    Check { figures, right, timings: records.iter().map(timing).collect() }
}

/// Returns the first of the lesson's choices whose range holds this figure.
fn band_of(lesson: &Lesson, figure: f64) -> Vec<usize> {
    lesson.guess.choices.iter().position(|band| band.below.is_none_or(|below| figure < below)).into_iter().collect()
}
