//! The points of a run's curves.

use derby_protocol::event::Evaluated;
use derby_protocol::{EventKind, Record};
use derby_spec::Plan;

use super::lane::Lane;

/// About how many points a loss curve has, however long the run.
const POINTS: usize = 240;

/// The most points of a speed curve, and the fewest seconds that one spans. Shorter spans would show the clock's noise.
const SPEED_POINTS: usize = 60;
const SHORTEST_SPAN: f64 = 0.05;

/// The smallest loss that is drawn, since a logarithmic axis has no zero.
const SMALLEST_LOSS: f64 = 1e-6;

/// What the horizontal axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XAxis {
    Steps,
    Samples,
    /// Each lane's own race clock.
    Seconds,
}

impl XAxis {
    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Samples => "samples",
            Self::Seconds => "seconds",
        }
    }

    /// Returns where a run is on this axis after so many steps.
    pub(crate) fn place(self, record: &Record, plan: &Plan, steps: usize) -> f64 {
        let epochs = steps / plan.epoch_steps();
        let rest = steps % plan.epoch_steps();
        match self {
            Self::Steps => steps as f64,
            Self::Samples => epochs as f64 * plan.data().train as f64 + rest as f64 * plan.batch_size() as f64,
            Self::Seconds => seconds_at(record, steps),
        }
    }
}

/// Returns the steps that one point of a loss curve averages. All lanes share it, so equal losses draw equal curves.
pub(crate) fn steps_per_point(total_steps: usize) -> usize {
    total_steps.div_ceil(POINTS).max(1)
}

/// Returns the first loss, then the mean of each full run of steps. Once the lane has ended, a last run ends with it.
pub(crate) fn loss_points(record: &Record, plan: &Plan, along: XAxis) -> Vec<[f64; 2]> {
    let steps = record.losses.len();
    let width = steps_per_point(plan.total_steps().max(record.losses.len()));
    let last = (record.closing.is_some() && steps > 0 && !(steps - 1).is_multiple_of(width)).then_some(steps);
    let point = |done: usize| {
        let run = &record.losses[done.saturating_sub(width)..done];
        let mean = run.iter().map(|&loss| f64::from(loss)).sum::<f64>() / run.len() as f64;
        [along.place(record, plan, record.first_step.saturating_add(done)), mean.max(SMALLEST_LOSS)]
    };
    (1..=steps).step_by(width).chain(last).map(point).collect()
}

/// Returns the accuracies in percent.
pub(crate) fn accuracy_points(record: &Record, plan: &Plan, along: XAxis) -> Vec<[f64; 2]> {
    evaluation_points(record, plan, along, |at| 100.0 * at.accuracy())
}

pub(super) fn test_loss_points(record: &Record, plan: &Plan, along: XAxis) -> Vec<[f64; 2]> {
    evaluation_points(record, plan, along, |at| at.loss.max(SMALLEST_LOSS))
}

/// Of very many evaluations it takes evenly spaced ones and the latest.
fn evaluation_points(record: &Record, plan: &Plan, along: XAxis, value: fn(&Evaluated) -> f64) -> Vec<[f64; 2]> {
    let evaluations = record.evaluations.iter().rev().step_by(steps_per_point(record.evaluations.len())).rev();
    let place =
        |at: &Evaluated| if along == XAxis::Seconds { at.seconds() } else { along.place(record, plan, at.step) };
    evaluations.map(|at| [place(at), value(at)]).collect()
}

/// Returns the accuracy of blind guesses, in percent.
pub(crate) fn chance(plan: &Plan) -> f64 {
    100.0 / plan.data().classes as f64
}

/// Returns the accuracy that a run starts from, unless it has loaded weights, of which nothing is known.
pub(crate) fn first_accuracy(plan: &Plan) -> Option<f64> {
    plan.spec().init().is_none().then(|| chance(plan))
}

/// Returns the line from the accuracy at the start to the first that was measured.
pub(crate) fn climb(start: Option<f64>, accuracies: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let first = accuracies.first().filter(|[place, _]| *place > 0.0);
    start.zip(first).map_or_else(Vec::new, |(start, &first)| vec![[0.0, start], first])
}

/// Returns the images a second between the lane's reports, by training time alone.
pub(super) fn speed_points(lane: &Lane, plan: &Plan, along: XAxis) -> Vec<[f64; 2]> {
    let reports = lane.events.iter().filter_map(|event| match &event.kind {
        EventKind::Progress(progress) => Some(progress),
        _ => None,
    });
    let width = (lane.record.train_seconds / SPEED_POINTS as f64).max(SHORTEST_SPAN);
    let mut ends = vec![Tally::default()];
    let mut latest = Tally::default();
    for report in reports {
        latest =
            Tally { steps: latest.steps + report.losses.len(), samples: report.samples, seconds: report.train_seconds };
        if ends.last().is_some_and(|last| latest.seconds >= last.seconds + width) {
            ends.push(latest);
        }
    }
    // What is left over joins the last span.
    ends.truncate((ends.len() - 1).max(1));
    ends.push(latest);
    let spans = ends.windows(2).filter(|span| span[1].seconds > span[0].seconds && span[1].samples > span[0].samples);
    let speed = |from: Tally, to: Tally| (to.samples - from.samples) as f64 / (to.seconds - from.seconds);
    let mut points =
        spans.map(|span| [along.place(&lane.record, plan, span[1].steps), speed(span[0], span[1])]).peekable();
    // The first span reaches back to the start, so even the shortest race has a line.
    let start = points.peek().map(|&[_, first]| [0.0, first]);
    start.into_iter().chain(points).collect()
}

/// How much training a lane has done.
#[derive(Clone, Copy, Default)]
struct Tally {
    steps: usize,
    samples: u64,
    seconds: f64,
}

/// Returns a running mean that is corrected for its start, so that the first points are not pulled toward zero.
pub(crate) fn smoothed(mut points: Vec<[f64; 2]>, smoothing: f64) -> Vec<[f64; 2]> {
    let mut sum = 0.0;
    let mut weight = 0.0;
    for [_, value] in &mut points {
        sum = smoothing * sum + *value;
        weight = smoothing * weight + 1.0;
        *value = sum / weight;
    }
    points
}

/// Returns the race clock after so many steps. It is read once a chunk, and within one, steps count as evenly spaced.
pub(super) fn seconds_at(record: &Record, steps: usize) -> f64 {
    let after = record.clock.partition_point(|&(done, _)| done < steps);
    let (from_steps, from) = after.checked_sub(1).map_or((0, 0.0), |before| record.clock[before]);
    let Some(&(to_steps, to)) = record.clock.get(after) else { return from };
    from + (to - from) * (steps - from_steps) as f64 / (to_steps - from_steps) as f64
}
