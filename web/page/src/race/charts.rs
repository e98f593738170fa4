//! The two charts, as points and axes: the present race, and the earlier ones that lie over it.

use super::model::Race;
use super::plot::{self, XAxis};
use crate::ui::axis::Axis;
use crate::ui::chart::{Chart, Curve, LineStyle, letter};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChartOptions {
    pub along: XAxis,
    /// How much of each point of a loss curve comes from those before it, from 0 to 0.95.
    pub smoothing: f64,
    pub logarithmic: bool,
}

impl Default for ChartOptions {
    fn default() -> Self {
        Self { along: XAxis::Steps, smoothing: 0.0, logarithmic: true }
    }
}

/// Makes the loss chart and the accuracy chart. `plan` sizes the axes while there is no race.
pub(crate) fn charts(
    race: Option<&Race>,
    overlaid: &[(usize, Race)],
    plan: Option<&derby_spec::Plan>,
    options: ChartOptions,
) -> [Chart; 2] {
    let earlier = overlaid.iter().filter(|(_, earlier)| race.is_none_or(|race| race.id() != earlier.id()));
    let races: Vec<_> =
        earlier.map(|(number, race)| (Some(*number), race)).chain(race.map(|race| (None, race))).collect();
    let mut losses = Vec::new();
    let mut accuracies = Vec::new();
    for &(number, race) in &races {
        for (place, lane) in race.lanes.iter().enumerate() {
            let (label, style) = match number {
                Some(number) => {
                    (format!("{}: {} · {}", letter(number), race.name, lane.name), LineStyle::Earlier(number, place))
                }
                None if races.len() > 1 => (format!("{} · {}", race.name, lane.name), LineStyle::Lane(lane.index)),
                None => (lane.name.clone(), LineStyle::Lane(lane.index)),
            };
            let points = smoothed(plot::loss_points(&lane.record, &race.plan, options.along), options.smoothing);
            losses.push(Curve { label: label.clone(), style, points });
            accuracies.push(Curve {
                label,
                style,
                points: plot::accuracy_points(&lane.record, &race.plan, options.along),
            });
        }
    }
    let plan = race.map(|race| &race.plan).or(plan);
    let ends = races
        .iter()
        .map(|(_, race)| &race.plan)
        .chain(plan)
        .map(|plan| options.along.place(&Default::default(), plan, plan.total_steps()));
    let seconds = races
        .iter()
        .flat_map(|(_, race)| &race.lanes)
        .map(|lane| lane.record.seconds())
        .filter(|_| options.along == XAxis::Seconds);
    let end = ends.chain(seconds).fold(0.0, f64::max);

    let extreme = |curves: &[Curve], pick: fn(f64, f64) -> f64| {
        curves.iter().flat_map(|curve| &curve.points).map(|[_, value]| *value).reduce(pick)
    };
    let lowest = extreme(&losses, f64::min).unwrap_or(0.03);
    let highest = extreme(&losses, f64::max).unwrap_or(3.0);
    let loss_axis = if options.logarithmic { Axis::logarithmic(lowest, highest) } else { Axis::linear(0.0, highest) };
    let target = plan.and_then(|plan| plan.spec().target_accuracy()).map(|target| 100.0 * target);
    let accuracy_axis =
        Axis::percent(extreme(&accuracies, f64::min).into_iter().chain(target).reduce(f64::min).unwrap_or(91.0));
    [(losses, loss_axis, None), (accuracies, accuracy_axis, target)].map(|(curves, y, target)| Chart {
        curves,
        x: Axis::linear(0.0, end),
        y,
        target,
    })
}

/// Returns a running mean that is corrected for its start, so that the first points are not pulled toward zero.
fn smoothed(mut points: Vec<[f64; 2]>, smoothing: f64) -> Vec<[f64; 2]> {
    let mut sum = 0.0;
    let mut weight = 0.0;
    for [_, value] in &mut points {
        sum = smoothing * sum + *value;
        weight = smoothing * weight + 1.0;
        *value = sum / weight;
    }
    points
}
