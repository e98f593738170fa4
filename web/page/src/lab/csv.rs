//! An experiment as a table, with a row for each size on each lane.

use std::fmt::Write;

use derby_protocol::lab::{Measured, Topic};
use derby_protocol::split::Split;

use super::split;
use crate::race::Race;
use crate::race::csv::cell;

/// A column's heading, and its figure of a measurement.
type Column = (&'static str, fn(&Measured) -> Option<f64>);

/// Returns the file's name and its text, which begins with the byte order mark by which a spreadsheet knows UTF-8.
pub(super) fn file(race: &Race, topic: Topic) -> (String, String) {
    if let Some(split) = split::of(race) {
        return ("lab-split.csv".into(), shares(race, &split));
    }
    let (name, size, columns): (_, _, &[Column]) = match topic {
        Topic::Matmul => {
            ("matmul", "side", &[("gflops", |at| at.gflops), ("gflops_with_copies", |at| at.gflops_with_copies)])
        }
        Topic::Transfer => {
            ("transfer", "bytes", &[("send_seconds", |at| at.send_seconds), ("fetch_seconds", |at| at.fetch_seconds)])
        }
        _ => ("batch", "batch_size", &[("images_per_second", |at| at.images_per_second)]),
    };
    let headings: Vec<_> = columns.iter().map(|&(heading, _)| heading).collect();
    let mut text = format!("\u{FEFF}lane,device,{size},{}\r\n", headings.join(","));
    for lane in &race.lanes {
        let device = lane.device().map_or("", |device| &device.name);
        for point in &lane.record.measurements {
            let figures =
                columns.iter().map(|(_, figure)| figure(point).map(|figure| figure.to_string()).unwrap_or_default());
            let _ = write!(
                text,
                "{},{},{},{}\r\n",
                cell(&lane.name),
                cell(device),
                point.size,
                figures.collect::<Vec<_>>().join(",")
            );
        }
    }
    (format!("lab-{name}.csv"), text)
}

/// Returns a row for each share on each lane.
fn shares(race: &Race, split: &Split) -> String {
    let mut text =
        String::from("\u{FEFF}lane,device,side,rows,send_seconds,multiply_seconds,fetch_seconds,together_seconds\r\n");
    for point in split.points() {
        for ((lane, rows), timing) in race.lanes.iter().zip(point.rows).zip(point.timings) {
            let times = [timing.send_seconds, Some(timing.multiply_seconds), timing.fetch_seconds, Some(point.seconds)];
            let times = times.map(|time| time.map(|time| time.to_string()).unwrap_or_default()).join(",");
            let device = cell(lane.device().map_or("", |device| &device.name));
            let _ = write!(text, "{},{device},{},{rows},{times}\r\n", cell(&lane.name), point.side);
        }
    }
    text
}
