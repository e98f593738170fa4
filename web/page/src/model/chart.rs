//! The two charts, as points and axes: the present race, and the earlier ones that lie over it.

use super::history::History;
use super::plot::{self, Along, Axis};
use super::race::Race;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChartOptions {
    pub along: Along,
    /// From 0 to 0.95: how much of each point of a loss curve comes from those before it.
    pub smoothing: f64,
    pub logarithmic: bool,
}

impl Default for ChartOptions {
    fn default() -> Self {
        Self { along: Along::Steps, smoothing: 0.0, logarithmic: true }
    }
}

/// As many as `assets/style/race.css` has for lanes.
pub(crate) const LANE_COLOURS: usize = 16;

/// Changes each lane's index that would give it an earlier lane's colour, for as long as a colour is free.
pub(super) fn spread_colours<'a>(indexes: impl Iterator<Item = &'a mut usize>) {
    let mut indexes: Vec<_> = indexes.collect();
    let is_among =
        |some: &[&mut usize], index: usize| some.iter().any(|other| **other % LANE_COLOURS == index % LANE_COLOURS);
    for place in 0..indexes.len() {
        if is_among(&indexes[..place], *indexes[place])
            && let Some(free) = (0..LANE_COLOURS).find(|&colour| !is_among(&indexes, colour))
        {
            *indexes[place] = free;
        }
    }
}

/// What picks a line's colour and dash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Lane(usize),
    /// An overlaid race's number, and the lane's place in it.
    Earlier(usize, usize),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Curve {
    pub label: String,
    pub mark: Mark,
    pub points: Vec<[f64; 2]>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Chart {
    pub curves: Vec<Curve>,
    pub x: Axis,
    pub y: Axis,
    pub target: Option<f64>,
}

/// The letter by which an overlaid race is known.
pub(crate) fn letter(number: usize) -> char {
    char::from(b'A' + number as u8)
}

/// Loss, then accuracy. `plan` sizes the axes while there is no race.
pub(crate) fn charts(
    race: Option<&Race>,
    history: &History,
    plan: Option<&derby_spec::Plan>,
    options: ChartOptions,
) -> [Chart; 2] {
    let earlier = history.overlaid.iter().filter(|(_, earlier)| race.is_none_or(|race| race.id() != earlier.id()));
    let races: Vec<_> =
        earlier.map(|(number, race)| (Some(*number), race)).chain(race.map(|race| (None, race))).collect();
    let (mut losses, mut accuracies) = (Vec::new(), Vec::new());
    for &(number, race) in &races {
        for (place, lane) in race.lanes.iter().enumerate() {
            let (label, mark) = match number {
                Some(number) => {
                    (format!("{}: {} · {}", letter(number), race.name, lane.name), Mark::Earlier(number, place))
                }
                None if races.len() > 1 => (format!("{} · {}", race.name, lane.name), Mark::Lane(lane.index)),
                None => (lane.name.clone(), Mark::Lane(lane.index)),
            };
            let points = smoothed(plot::loss_points(&lane.record, &race.plan, options.along), options.smoothing);
            losses.push(Curve { label: label.clone(), mark, points });
            accuracies.push(Curve {
                label,
                mark,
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
        .filter(|_| options.along == Along::Seconds);
    let end = ends.chain(seconds).fold(0.0, f64::max);

    let extreme = |curves: &[Curve], pick: fn(f64, f64) -> f64| {
        curves.iter().flat_map(|curve| &curve.points).map(|[_, value]| *value).reduce(pick)
    };
    let (lowest, highest) = (extreme(&losses, f64::min).unwrap_or(0.03), extreme(&losses, f64::max).unwrap_or(3.0));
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

/// A running mean that is corrected for its start, so that the first points are not pulled toward zero.
fn smoothed(mut points: Vec<[f64; 2]>, smoothing: f64) -> Vec<[f64; 2]> {
    let (mut sum, mut weight) = (0.0, 0.0);
    for [_, value] in &mut points {
        (sum, weight) = (smoothing * sum + *value, smoothing * weight + 1.0);
        *value = sum / weight;
    }
    points
}

impl Curve {
    /// The point nearest to `x`, unless the curve is nowhere near it.
    pub(crate) fn near(&self, x: f64, within: f64) -> Option<[f64; 2]> {
        let nearest = self.points.iter().copied().min_by(|a, b| (a[0] - x).abs().total_cmp(&(b[0] - x).abs()));
        nearest.filter(|_| self.points.last().is_some_and(|last| x <= last[0] + within))
    }
}
