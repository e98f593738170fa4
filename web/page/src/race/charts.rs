//! The charts, as points and axes: the present race, and the earlier ones that lie over it.

use derby_spec::Plan;

use super::lane::Lane;
use super::model::Race;
use super::plot::{self, XAxis};
use crate::ui::axis::Axis;
use crate::ui::chart::{Chart, Curve, LineStyle, letter};
use crate::ui::format;

/// The ratio between the fastest lane and the slowest from which a linear axis would flatten the slowest.
const WIDE_SPEEDS: f64 = 30.0;

/// The most changes of the learning rate that are drawn, which are the latest.
const MOST_CHANGES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChartKind {
    /// The training loss.
    Loss,
    Accuracy,
    /// The test loss, with the training loss behind it.
    TestLoss,
    Speed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChartOptions {
    /// What the user has chosen for the horizontal axis, if anything.
    pub along: Option<XAxis>,
    /// How much of each point of a loss curve comes from those before it, from 0 to 0.95.
    pub smoothing: f64,
    pub logarithmic: bool,
    /// Whether the accuracy's axis leaves out the climb from chance, to tell close results apart.
    pub is_zoomed: bool,
}

impl Default for ChartOptions {
    fn default() -> Self {
        Self { along: None, smoothing: 0.0, logarithmic: true, is_zoomed: false }
    }
}

/// All that the charts are drawn from.
pub(crate) struct Charts<'a> {
    /// The overlaid races with their numbers, and last the present one with none.
    races: Vec<(Option<usize>, &'a Race)>,
    /// The present race's plan, or else the next one's.
    pub(super) plan: Option<&'a Plan>,
    pub(super) along: XAxis,
    options: ChartOptions,
}

impl<'a> Charts<'a> {
    /// `next` sizes the axes while there is no race.
    pub(crate) fn new(
        race: Option<&'a Race>,
        overlaid: &'a [(usize, Race)],
        next: Option<&'a Plan>,
        options: ChartOptions,
    ) -> Self {
        let earlier = overlaid.iter().filter(|(_, earlier)| race.is_none_or(|race| race.id() != earlier.id()));
        let races: Vec<_> =
            earlier.map(|(number, race)| (Some(*number), race)).chain(race.map(|race| (None, race))).collect();
        // By step, lanes that agree draw one curve. On their own clocks they race side by side, even if they took turns.
        let compares_lanes = matches!(races[..], [(_, race)] if race.lanes.len() > 1);
        let along = options.along.unwrap_or(if compares_lanes { XAxis::Seconds } else { XAxis::Steps });
        Self { races, plan: race.map(|race| &race.plan).or(next), along, options }
    }

    /// Makes one chart, with a mark where each lane of the present race was at the step `cursor`.
    pub(crate) fn chart(&self, kind: ChartKind, cursor: Option<usize>) -> Chart {
        let losses = |lane: &Lane, plan: &Plan| {
            plot::smoothed(plot::loss_points(&lane.record, plan, self.along), self.options.smoothing)
        };
        let accuracies = |lane: &Lane, plan: &Plan| plot::accuracy_points(&lane.record, plan, self.along);
        let (curves, faint) = match kind {
            ChartKind::Loss => (self.curves(losses), Vec::new()),
            ChartKind::Accuracy if self.options.is_zoomed => (self.curves(accuracies), Vec::new()),
            ChartKind::Accuracy => (
                self.curves(accuracies),
                self.curves(|lane, plan| plot::climb(plot::first_accuracy(plan), &accuracies(lane, plan))),
            ),
            ChartKind::TestLoss => {
                (self.curves(|lane, plan| plot::test_loss_points(&lane.record, plan, self.along)), self.curves(losses))
            }
            ChartKind::Speed => (self.curves(|lane, plan| plot::speed_points(lane, plan, self.along)), Vec::new()),
        };
        let levels = if kind == ChartKind::Accuracy { self.accuracy_levels() } else { Vec::new() };
        let y = self.vertical_axis(kind, &curves, &faint, &levels);
        let marks = cursor.map(|step| self.marks(step)).unwrap_or_default();
        let changes = if kind == ChartKind::Speed { Vec::new() } else { self.rate_changes() };
        Chart { faint, levels, marks, changes, ..Chart::new(curves, Axis::linear(0.0, self.end()), y) }
    }

    fn curves(&self, points: impl Fn(&Lane, &Plan) -> Vec<[f64; 2]>) -> Vec<Curve> {
        let mut curves = Vec::new();
        for &(number, race) in &self.races {
            for (place, lane) in race.lanes.iter().enumerate() {
                let label = match number {
                    Some(number) => format!("{}: {} · {}", letter(number), race.name, lane.name),
                    None if self.races.len() > 1 => format!("{} · {}", race.name, lane.name),
                    None => lane.name.clone(),
                };
                let style = number.map_or(LineStyle::Lane(lane.index), |number| LineStyle::Earlier(number, place));
                curves.push(Curve { label, style, points: points(lane, &race.plan) });
            }
        }
        curves
    }

    fn accuracy_levels(&self) -> Vec<(&'static str, f64)> {
        let Some(plan) = self.plan else { return Vec::new() };
        let chance = (!self.options.is_zoomed).then(|| ("chance", plot::chance(plan)));
        chance.into_iter().chain(plan.spec().target_accuracy().map(|target| ("target", 100.0 * target))).collect()
    }

    fn vertical_axis(&self, kind: ChartKind, curves: &[Curve], faint: &[Curve], levels: &[(&str, f64)]) -> Axis {
        let values = || curves.iter().chain(faint).flat_map(Curve::values);
        match kind {
            ChartKind::Loss | ChartKind::TestLoss => {
                let highest = values().reduce(f64::max).unwrap_or(3.0);
                match self.options.logarithmic {
                    true => Axis::logarithmic(values().reduce(f64::min).unwrap_or(0.03), highest),
                    false => Axis::linear(0.0, highest),
                }
            }
            ChartKind::Accuracy if self.options.is_zoomed => {
                Axis::percent(values().chain(levels.iter().map(|&(_, level)| level)).reduce(f64::min).unwrap_or(91.0))
            }
            ChartKind::Accuracy => Axis::linear(0.0, 100.0),
            ChartKind::Speed => {
                let fastest = values().fold(1.0, f64::max);
                let slowest = curves.iter().filter_map(|curve| curve.values().reduce(f64::max)).fold(fastest, f64::min);
                match fastest > WIDE_SPEEDS * slowest {
                    true => Axis::logarithmic(values().fold(slowest, f64::min), fastest),
                    false => Axis::up_to(fastest),
                }
            }
        }
    }

    /// Returns where the horizontal axis ends.
    fn end(&self) -> f64 {
        let races = self.races.iter().map(|&(_, race)| race);
        if self.along == XAxis::Seconds {
            // A round end grows in a few jumps, where an exact one would move every curve in every frame.
            let longest = races.flat_map(|race| &race.lanes).map(|lane| lane.record.seconds()).fold(0.0, f64::max);
            return Axis::up_to(longest).value(100.0);
        }
        let plans = races.map(|race| &race.plan).chain(self.plan);
        plans.map(|plan| self.along.place(&Default::default(), plan, plan.total_steps())).fold(0.0, f64::max)
    }

    /// Returns where the present race's learning rate was changed: on a clock, that of the last lane to get there.
    fn rate_changes(&self) -> Vec<(String, f64)> {
        let Some(&(None, race)) = self.races.last() else { return Vec::new() };
        let changes = race.plan.spec().rate_changes().iter().filter(|change| change.step < race.plan.total_steps());
        let placed = changes.rev().take(MOST_CHANGES).filter_map(|change| {
            let place = self.marks(change.step).into_iter().map(|(_, place)| place).reduce(f64::max)?;
            Some((format!("rate {}", format::setting(change.lr)), place))
        });
        placed.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// Returns a step's places. On their own clocks, lanes reach it at different times.
    fn marks(&self, step: usize) -> Vec<(Option<LineStyle>, f64)> {
        let Some(&(None, race)) = self.races.last() else { return Vec::new() };
        if self.along != XAxis::Seconds {
            return vec![(None, self.along.place(&Default::default(), &race.plan, step.min(race.plan.total_steps())))];
        }
        let lanes = race.lanes.iter().filter(|lane| lane.record.steps() >= step);
        lanes.map(|lane| (Some(LineStyle::Lane(lane.index)), plot::seconds_at(&lane.record, step))).collect()
    }
}
