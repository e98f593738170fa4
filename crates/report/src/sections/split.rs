//! One matrix product that two devices have shared.

use derby_protocol::Record;
use derby_protocol::split::{Split, SplitPoint};

use crate::document::{Block, Cell, Column, Plot, Section, Series, Table};
use crate::numbers;
use crate::results::Results;

/// Returns a section for each split. Its two halves follow each other in the file.
pub(super) fn sections(results: &Results) -> Vec<Section> {
    let runs = results.file.lanes.iter().enumerate().map(|(run, log)| (run, log.record()));
    let halves: Vec<_> = runs.filter(|(_, record)| record.measurements.iter().any(|at| at.share.is_some())).collect();
    let lane_of = |run: usize| results.lanes.iter().find(|lane| lane.runs.contains(&run));
    let section = |[(first, ours), (second, theirs)]: &[(usize, Record); 2]| {
        let lanes = [lane_of(*first)?, lane_of(*second)?];
        let split = Split::of([ours, theirs], results.file.lanes[*first].shared);
        let points = split.points();
        let mut section = Section::new(format!("One {0}×{0} product on two devices", points.first()?.side));
        section.findings.extend(split.verdict().map(|verdict| verdict.in_words(lanes.map(|lane| lane.name()))));
        let line =
            |seconds: &dyn Fn(&SplitPoint) -> f64| points.iter().map(|at| (at.percent(0), 1e3 * seconds(at))).collect();
        let each = (0..2).map(|half| (lanes[half].series.clone(), line(&|at| at.timings[half].seconds())));
        let together = (Series { name: "together".into(), colour: results.lanes.len() }, line(&|at| at.seconds));
        section.blocks.push(Block::Plots(vec![Plot {
            title: "Time with the copies, ms".into(),
            x_label: "Percent of the rows on the first device",
            is_doubling: false,
            lines: each.chain([together]).collect(),
        }]));
        let stages =
            lanes.iter().flat_map(|lane| ["product", "copies"].map(|stage| format!("{}, {stage}, ms", lane.name())));
        let headings =
            [format!("Rows on {}", lanes[0].name())].into_iter().chain(stages).chain(["Together, ms".into()]);
        section.blocks.push(Block::Table(Table::new(headings.map(Column::Figures), points.iter().map(row))));
        Some(section)
    };
    halves.as_chunks().0.iter().filter_map(section).collect()
}

fn row(point: &SplitPoint) -> Vec<Cell> {
    let time = |seconds: f64| numbers::figure(1e3 * seconds);
    let stages = point.timings.iter().flat_map(|timing| [Some(timing.multiply_seconds), timing.copy_seconds()]);
    let stages = stages.map(|seconds| seconds.filter(|&seconds| seconds > 0.0).map(time).unwrap_or_default().into());
    let together = Cell::with_detail(time(point.seconds), point.range.map(time).join(" to "));
    [format!("{:.1}%", point.percent(0)).into()].into_iter().chain(stages).chain([together]).collect()
}
