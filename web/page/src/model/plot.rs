//! The numbers behind the charts: points, and axes that fit them.

use derby_protocol::Record;
use derby_spec::Plan;

/// About how many points a loss curve has, however long the run.
const POINTS: usize = 240;

/// A logarithmic axis has no zero.
const SMALLEST_LOSS: f64 = 1e-6;

/// What the horizontal axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Along {
    Steps,
    Samples,
    /// Each lane's own race clock.
    Seconds,
}

impl Along {
    /// Where a run is on this axis after so many steps.
    pub(crate) fn place(self, record: &Record, plan: &Plan, steps: usize) -> f64 {
        let (epochs, rest) = (steps / plan.epoch_steps(), steps % plan.epoch_steps());
        match self {
            Self::Steps => steps as f64,
            Self::Samples => epochs as f64 * plan.data().train as f64 + rest as f64 * plan.batch_size() as f64,
            Self::Seconds => seconds_at(record, steps),
        }
    }
}

/// Steps that one point of a loss curve averages. It is the same for all lanes, so that equal losses draw equal curves.
pub(crate) fn steps_per_point(total_steps: usize) -> usize {
    total_steps.div_ceil(POINTS).max(1)
}

/// The first loss, then the mean of each full run of steps. Once the lane has ended, a last run ends with it.
pub(crate) fn loss_points(record: &Record, plan: &Plan, along: Along) -> Vec<[f64; 2]> {
    let (steps, width) = (record.losses.len(), steps_per_point(plan.total_steps().max(record.losses.len())));
    let last = (record.closing.is_some() && steps > 0 && (steps - 1) % width != 0).then_some(steps);
    let point = |done: usize| {
        let run = &record.losses[done.saturating_sub(width)..done];
        let mean = run.iter().map(|&loss| f64::from(loss)).sum::<f64>() / run.len() as f64;
        [along.place(record, plan, done), mean.max(SMALLEST_LOSS)]
    };
    (1..=steps).step_by(width).chain(last).map(point).collect()
}

/// In percent. Of very many evaluations, evenly spaced ones and the latest.
pub(crate) fn accuracy_points(record: &Record, plan: &Plan, along: Along) -> Vec<[f64; 2]> {
    let evaluations = record.evaluations.iter().rev().step_by(steps_per_point(record.evaluations.len())).rev();
    evaluations
        .map(|at| {
            [
                if along == Along::Seconds { at.seconds() } else { along.place(record, plan, at.step) },
                100.0 * at.accuracy(),
            ]
        })
        .collect()
}

/// The clock is read once a chunk; within one, steps count as evenly spaced.
pub(super) fn seconds_at(record: &Record, steps: usize) -> f64 {
    let after = record.clock.partition_point(|&(done, _)| done < steps);
    let (from_steps, from) = after.checked_sub(1).map_or((0, 0.0), |before| record.clock[before]);
    let Some(&(to_steps, to)) = record.clock.get(after) else { return from };
    from + (to - from) * (steps - from_steps) as f64 / (to_steps - from_steps) as f64
}

#[derive(Debug, PartialEq)]
pub(crate) struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<f64>,
}

impl Axis {
    /// From `low` to `high` exactly, with round ticks between.
    pub(crate) fn linear(low: f64, high: f64) -> Self {
        let high = if high > low + 1e-9 { high } else { low + 1.0 };
        let step = round_step(high - low);
        let ticks = ((low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64).map(|tick| tick as f64 * step);
        Self { low, high, logarithmic: false, ticks: ticks.take(8).collect() }
    }

    /// From a round percentage below `lowest` up to 100.
    pub(crate) fn percent(lowest: f64) -> Self {
        let step = round_step((100.0 - lowest).max(2.0));
        Self::linear((((lowest / step).ceil() - 1.0) * step).max(0.0), 100.0)
    }

    /// Covers the range with ticks at 1 and 3 times the powers of ten, or at fewer if those are many.
    pub(crate) fn logarithmic(lowest: f64, highest: f64) -> Self {
        let mark =
            |half_decades: i32| 10f64.powi(half_decades.div_euclid(2)) * if half_decades % 2 == 0 { 1.0 } else { 3.0 };
        let first = (-14..14).rev().find(|&at| mark(at) <= lowest).unwrap_or(-14);
        let last = (first + 1..15).find(|&at| mark(at) >= highest).unwrap_or(15);
        let every = if last - first <= 6 { 1 } else { 2 * ((last - first + 13) / 14) };
        Self {
            low: mark(first),
            high: mark(last),
            logarithmic: true,
            ticks: (first..=last).filter(|at| at % every == 0).map(mark).collect(),
        }
    }

    /// Logarithmic, from the first tick to the last or to `highest`.
    pub(crate) fn through(ticks: &[f64], highest: f64) -> Self {
        Self {
            low: ticks[0],
            high: ticks.iter().copied().fold(highest, f64::max),
            logarithmic: true,
            ticks: ticks.into(),
        }
    }

    /// The value at a place from 0 to 100.
    pub(crate) fn value(&self, place: f64) -> f64 {
        if self.logarithmic {
            return self.low * (self.high / self.low).powf(place / 100.0);
        }
        self.low + (self.high - self.low) * place / 100.0
    }

    /// Where a value lies, from 0 to 100.
    pub(crate) fn place(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        100.0 * (scaled(value) - scaled(self.low)) / (scaled(self.high) - scaled(self.low))
    }
}

/// The least of 1, 2 or 5 times a power of ten that cuts `span` into at most six parts.
fn round_step(span: f64) -> f64 {
    let power = 10f64.powf((span / 6.0).log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| span / step <= 6.0).unwrap_or(10.0 * power)
}
