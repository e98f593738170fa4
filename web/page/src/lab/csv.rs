//! An experiment as a table, with a row for each size on each lane.

use std::fmt::Write;

use derby_protocol::lab::{Measured, Topic};

use crate::race::Race;
use crate::race::csv::cell;

/// A column's heading, and its figure of a measurement.
type Column = (&'static str, fn(&Measured) -> Option<f64>);

/// Returns the file's name and its text, which begins with the byte order mark by which a spreadsheet knows UTF-8.
pub(super) fn file(race: &Race, topic: Topic) -> (String, String) {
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
