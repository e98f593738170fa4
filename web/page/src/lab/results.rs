//! What an experiment's measurements come to: crossovers and charts.

use derby_protocol::lab::{Crossover, Measured};

use crate::race::{Lane, Race};
use crate::ui::axis::Axis;
use crate::ui::chart::{Chart, Curve, LineStyle};

/// Compares each lane that is no CPU with the CPU of its own host, or else with the first CPU.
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

/// Makes a chart with logarithmic axes, the horizontal one with these ticks. `point` places a measurement on it.
pub(crate) fn chart(race: &Race, ticks: &[f64], point: impl Fn(&Measured) -> Option<[f64; 2]>) -> Chart {
    let curve = |lane: &Lane| Curve {
        label: lane.name.clone(),
        style: LineStyle::Lane(lane.index),
        points: lane.record.measurements.iter().filter_map(&point).filter(|[x, y]| *x > 0.0 && *y > 0.0).collect(),
    };
    let curves: Vec<_> = race.lanes.iter().map(curve).collect();
    let values = |axis: usize| curves.iter().flat_map(|curve| &curve.points).map(move |point| point[axis]);
    let y = Axis::logarithmic(values(1).reduce(f64::min).unwrap_or(1.0), values(1).reduce(f64::max).unwrap_or(100.0));
    let x = Axis::through(ticks, values(0).fold(0.0, f64::max));
    Chart::new(curves, x, y)
}
