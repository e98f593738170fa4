//! What the device lab and `bench` have measured, size by size.

use std::collections::{BTreeMap, BTreeSet};

use derby_protocol::Spread;
use derby_protocol::lab::Crossover;

use crate::document::{Bars, Block, Cell, Column, Plot, Section, Table};
use crate::figures::{self, PointFigure, Size};
use crate::lane::Lane;
use crate::numbers;
use crate::results::Results;

/// A figure of one lane, at each size.
type Line<'a> = (&'a Lane, BTreeMap<usize, Spread>);

pub(super) fn sections(results: &Results) -> impl Iterator<Item = Section> {
    [Size::Batch, Size::Side, Size::Bytes].into_iter().map(|size| section(results, size))
}

/// Writes one of an experiment's sizes.
pub(super) fn size_in_words(kind: Size, size: usize) -> String {
    match kind {
        Size::Side => format!("{size}×{size}"),
        Size::Bytes => numbers::bytes(size as u64),
        Size::Batch => format!("a batch of {}", numbers::count(size as u64)),
    }
}

fn section(results: &Results, kind: Size) -> Section {
    let (heading, x_label) = match kind {
        Size::Batch => ("Training speed on made-up data", "Batch size"),
        Size::Side => ("Matrix products", "Side of the matrices"),
        Size::Bytes => ("Copies", "Bytes in a copy"),
    };
    let mut section = Section::new(heading);
    let measured = figures::OF_POINTS.iter().filter(|figure| figure.size == kind).map(|figure| {
        let lines = results.lanes.iter().map(|lane| (lane, lane.points(figure)));
        (figure, lines.filter(|(_, points)| !points.is_empty()).collect::<Vec<_>>())
    });
    let measured: Vec<_> = measured.filter(|(_, lines)| !lines.is_empty()).collect();
    let Some((first, lines)) = measured.first() else { return section };
    // Lanes that timed different nets are no rivals.
    let net = |(lane, _): &Line| lane.started().map_or(0, |started| started.parameters);
    let nets: BTreeSet<_> = lines.iter().map(net).collect();
    for &parameters in &nets {
        let rivals: Vec<_> = lines.iter().filter(|line| net(line) == parameters).cloned().collect();
        let which = (parameters > 0).then(|| format!(" The net has {} parameters.", numbers::count(parameters)));
        section.findings.extend(verdict(first, &rivals).map(|verdict| verdict + &which.unwrap_or_default()));
    }
    if lines.iter().all(|(_, points)| points.len() == 1) && measured.len() == 1 {
        section.blocks.extend(at_one_size(first, x_label, lines));
        return section;
    }
    if kind == Size::Side {
        section.findings.extend(crossovers(lines));
    }
    let plot = |(figure, lines): &(&PointFigure, Vec<Line>)| Plot {
        title: figure.heading.into(),
        x_label,
        is_doubling: true,
        lines: lines.iter().map(|(lane, points)| (lane.series.clone(), medians(points))).collect(),
    };
    section.blocks.push(Block::Plots(measured.iter().map(plot).collect()));
    section.blocks.push(Block::Table(by_size(kind, x_label, &measured)));
    section
}

fn medians(points: &BTreeMap<usize, Spread>) -> Vec<(f64, f64)> {
    points.iter().map(|(&size, spread)| (size as f64, spread.median)).collect()
}

/// Compares the lanes at the largest size that all of them have, or else each at its best.
fn verdict(figure: &PointFigure, lines: &[Line]) -> Option<String> {
    let common = lines[0].1.keys().rev().find(|size| lines.iter().all(|(_, points)| points.contains_key(size)));
    let chosen = |points: &BTreeMap<usize, Spread>| match common {
        Some(size) => points.get(size).copied(),
        None => points.values().copied().max_by(|a, b| a.median.total_cmp(&b.median)),
    };
    let mut ranked: Vec<_> = lines.iter().filter_map(|(lane, points)| Some((lane.name(), chosen(points)?))).collect();
    ranked.sort_by(|(_, a), (_, b)| b.median.total_cmp(&a.median));
    let place =
        common.map_or("Each at its best size".into(), |&size| format!("At {}", size_in_words(figure.size, size)));
    let (name, best) = *ranked.first()?;
    let speed = format!("{} {}", numbers::figure(best.median), figure.heading.replace("Images", "images"));
    let close: Vec<_> = ranked.iter().filter(|(_, other)| !other.is_below(&best)).map(|&(name, _)| name).collect();
    Some(match ranked.get(1) {
        None => format!("{place}, {name} reached {speed}."),
        Some(_) if close.len() > 1 => {
            format!(
                "{place}, there is no winner: {} are within the noise of each other, near {speed}.",
                close.join(", ")
            )
        }
        Some((second, next)) => {
            format!("{place}, {name} wins with {speed}: {:.2} times as fast as {second}.", best.median / next.median)
        }
    })
}

fn crossovers(lines: &[Line]) -> Vec<String> {
    let is_cpu = |lane: &Lane| lane.device().is_some_and(|device| device.hardware == "cpu" && !device.software);
    let Some((cpu, _)) = lines.iter().find(|(lane, _)| is_cpu(lane)) else { return Vec::new() };
    let sentence = |(lane, _): &Line| {
        Some(Crossover::of(&lane.typical.measurements, &cpu.typical.measurements)?.in_words(lane.name(), cpu.name()))
    };
    lines.iter().filter(|(lane, _)| !is_cpu(lane)).filter_map(sentence).collect()
}

/// Shows lanes that each timed one size, round after round.
fn at_one_size(figure: &PointFigure, size_heading: &str, lines: &[Line]) -> [Block; 2] {
    let points =
        || lines.iter().flat_map(|(lane, points)| points.iter().map(move |(&size, &spread)| (lane, size, spread)));
    let bars = points().map(|(lane, _, spread)| (lane.series.clone(), spread)).collect();
    let rows = points().map(|(lane, size, spread)| {
        let [size, rounds] = [size, spread.count].map(|number| numbers::count(number as u64).into());
        vec![lane.name().into(), lane.device_cell(), size, rounds, Cell::of_spread(Some(spread))]
    });
    let figures = [size_heading, "Rounds", figure.heading].map(Column::figures);
    let columns = ["Lane", "Device"].map(Column::words).into_iter().chain(figures);
    [Block::Bars(vec![Bars { title: figure.heading.into(), bars }]), Block::Table(Table::new(columns, rows))]
}

fn by_size(kind: Size, size_heading: &str, measured: &[(&PointFigure, Vec<Line>)]) -> Table {
    let lines = || measured.iter().flat_map(|(figure, lines)| lines.iter().map(move |line| (figure, line)));
    let sizes: BTreeSet<_> = lines().flat_map(|(_, (_, points))| points.keys().copied()).collect();
    let rows = sizes.into_iter().map(|size| {
        let title = if kind == Size::Bytes { numbers::bytes(size as u64) } else { numbers::count(size as u64) };
        [title.into()]
            .into_iter()
            .chain(lines().map(|(_, (_, points))| Cell::of_spread(points.get(&size).copied())))
            .collect()
    });
    let columns = lines().map(|(figure, (lane, _))| Column::Figures(format!("{}, {}", lane.name(), figure.heading)));
    Table::new([Column::figures(size_heading)].into_iter().chain(columns), rows)
}
