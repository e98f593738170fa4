//! Speed-up and efficiency on several devices.

use crate::document::{Block, Cell, Column, Section, Table};
use crate::figures;
use crate::results::Results;
use crate::scaling::{self, Fixed, Scaled};

pub(super) fn section(results: &Results) -> Section {
    let mut section = Section::new("Scaling");
    let Some(largest) = results.scaling.iter().rev().max_by_key(|scaled| scaled.devices) else { return section };
    let [single, lane] = [largest.single, largest.lane].map(|lane| &results.lanes[lane]);
    section.findings.push(format!(
        "On {} devices, {} was {:.2} times as fast as {} alone: an efficiency of {:.0}%.",
        largest.devices,
        lane.name(),
        largest.speed_up.median,
        single.name(),
        100.0 * largest.efficiency().median
    ));
    let figures = ["Devices", "Batch", "Time, s", "Communicating, s", "Accuracy", "Speed-up", "Efficiency"];
    let columns = ["Lane", "Held fixed"].map(Column::words).into_iter().chain(figures.map(Column::figures));
    section.blocks.push(Block::Table(Table::new(columns, results.scaling.iter().map(|scaled| row(results, scaled)))));
    let mut note = "Speed-up is over one device of the same kind, and efficiency is speed-up over devices.".to_owned();
    if lane.device().is_some_and(|device| device.hardware == "cpu") {
        note += " Ranks on one CPU share its cores and its memory.";
    }
    section.blocks.push(Block::Notes(vec![note]));
    section
}

fn row(results: &Results, scaled: &Scaled) -> Vec<Cell> {
    let [single, lane] = [scaled.single, scaled.lane].map(|lane| &results.lanes[lane]);
    let accuracy = lane.spread(&figures::ACCURACY).map(|accuracy| format!("{:.2}%", 100.0 * accuracy.median));
    vec![
        Cell::with_detail(lane.name(), format!("against {}", single.name())),
        if scaled.fixed == Fixed::GlobalBatch { "global batch" } else { "batch per device" }.into(),
        scaled.devices.to_string().into(),
        scaling::batch_size(lane).map(|size| size.to_string()).unwrap_or_default().into(),
        Cell::of_spread(lane.spread(&figures::SECONDS)),
        Cell::of_spread(lane.spread(&figures::COMMUNICATION)),
        accuracy.unwrap_or_default().into(),
        Cell::of_spread(Some(scaled.speed_up)),
        format!("{:.0}%", 100.0 * scaled.efficiency().median).into(),
    ]
}
