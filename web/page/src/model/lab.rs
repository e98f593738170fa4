//! The device lab: an experiment is a race in all but its figures, so it takes turns, stops and reconnects like one.

use derby_protocol::lab::{Crossover, Experiment, Measured, Topic};

use super::action::Effect;
use super::chart::{Chart, Curve, Mark};
use super::lane::Lane;
use super::plot::Axis;
use super::race::Race;
use super::state::State;

#[derive(Default)]
pub(crate) struct Lab {
    /// The latest of each topic, newest first.
    pub experiments: Vec<Race>,
}

impl Lab {
    pub(crate) fn latest(&self, topic: Topic) -> Option<&Race> {
        self.experiments.iter().find(|race| race.topic() == Some(topic))
    }
}

impl State {
    pub(super) fn measure(&mut self, topic: Topic, effects: &mut Vec<Effect>) {
        let Some(plan) = self.choice.plan.clone().ok().filter(|_| self.can_start()) else { return };
        let experiment = Experiment::new(topic, (topic == Topic::Batch).then(|| plan.spec().to_value()));
        let offers = self.ticked_offers().filter(|offer| !offer.is_recording()).collect();
        let race = self.line_up(offers, plan, Some(experiment), effects);
        self.lab.experiments.retain(|earlier| earlier.topic() != Some(topic));
        self.lab.experiments.insert(0, race);
    }
}

/// Each lane that is no CPU, against the CPU of its own host, or else the first.
pub(crate) fn crossovers(race: &Race) -> Vec<(&Lane, &Lane, Crossover)> {
    let is_cpu = |lane: &&Lane| lane.device().is_some_and(|device| device.hardware == "cpu" && !device.software);
    let host = |lane: &Lane| lane.device().map(|device| device.host.clone());
    let against = |lane| {
        let cpus = race.lanes.iter().filter(is_cpu).filter(|cpu| !cpu.record.measurements.is_empty());
        let cpu = cpus.min_by_key(|cpu| host(cpu) != host(lane))?;
        Some((lane, cpu, Crossover::of(&lane.record.measurements, &cpu.record.measurements)?))
    };
    race.lanes.iter().filter(|lane| !is_cpu(lane)).filter_map(against).collect()
}

/// With logarithmic axes. `point` gives a size's place along the horizontal one, which has these ticks, and its figure.
pub(crate) fn chart(race: &Race, ticks: &[f64], point: impl Fn(&Measured) -> Option<[f64; 2]>) -> Chart {
    let curve = |lane: &Lane| Curve {
        label: lane.name.clone(),
        mark: Mark::Lane(lane.index),
        points: lane.record.measurements.iter().filter_map(&point).filter(|[x, y]| *x > 0.0 && *y > 0.0).collect(),
    };
    let curves: Vec<_> = race.lanes.iter().map(curve).collect();
    let values = |axis: usize| curves.iter().flat_map(|curve| &curve.points).map(move |point| point[axis]);
    let y = Axis::logarithmic(values(1).reduce(f64::min).unwrap_or(1.0), values(1).reduce(f64::max).unwrap_or(100.0));
    Chart { x: Axis::through(ticks, values(0).fold(0.0, f64::max)), y, curves, target: None }
}
