//! How the net learned in each lane's typical run.

use derby_protocol::Record;

use crate::document::{Block, Plot, Section};
use crate::results::Results;

/// More lines than this cannot be told apart.
const MOST_LINES: usize = 8;

/// A line has at most so many points, each the mean of the steps since the last.
const MOST_POINTS: usize = 120;

pub(super) fn section(results: &Results) -> Section {
    let mut section = Section::new("Curves");
    let lanes = results.contests.iter().flat_map(|contest| contest.by_rank()).map(|(lane, _)| &results.lanes[lane]);
    let lanes: Vec<_> = lanes.filter(|lane| !lane.typical.losses.is_empty()).collect();
    if lanes.is_empty() {
        return section;
    }
    let plot = |title: &str, x_label, points: fn(&Record) -> Vec<(f64, f64)>| Plot {
        title: title.into(),
        x_label,
        is_doubling: false,
        lines: lanes.iter().take(MOST_LINES).map(|lane| (lane.series.clone(), points(&lane.typical))).collect(),
    };
    let mut plots = vec![plot("Training loss", "Step", losses), plot("Test accuracy, %", "Seconds", accuracies)];
    plots.retain(|plot| plot.lines.iter().any(|(_, points)| !points.is_empty()));
    if lanes.len() > MOST_LINES {
        section.heading = format!("Curves of the first {MOST_LINES} lanes");
    }
    section.blocks.push(Block::Plots(plots));
    section
}

fn losses(run: &Record) -> Vec<(f64, f64)> {
    let window = run.losses.len().div_ceil(MOST_POINTS);
    let point = |(index, losses): (usize, &[f32])| {
        let mean = losses.iter().copied().map(f64::from).sum::<f64>() / losses.len() as f64;
        (run.first_step as f64 + (index * window + losses.len()) as f64, mean)
    };
    run.losses.chunks(window).enumerate().map(point).collect()
}

fn accuracies(run: &Record) -> Vec<(f64, f64)> {
    let lasts = run.evaluations.chunks(run.evaluations.len().div_ceil(MOST_POINTS).max(1)).filter_map(<[_]>::last);
    lasts.map(|evaluated| (evaluated.seconds(), 100.0 * evaluated.accuracy())).collect()
}
