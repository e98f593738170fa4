//! The report's words and tables, one module for each section.

mod certification;
mod changes;
mod contests;
mod curves;
mod experiments;
mod hosts;
mod method;
mod scaling;
mod split;
mod variants;

use crate::document::{Block, Document, Section};
use crate::numbers::counted;
use crate::results::Results;

pub(crate) fn document(results: &Results, baseline: Option<&Results>) -> Document {
    let mut sections = vec![certification::section(results)];
    sections.extend(contests::sections(results));
    sections.push(variants::section(results));
    sections.extend(experiments::sections(results));
    sections.extend(split::sections(results));
    sections.extend(baseline.map(|baseline| changes::section(results, baseline)));
    sections.extend([scaling::section(results), curves::section(results), notes(results)]);
    sections.extend([hosts::section(results), method::section(results), method::commands(results)]);
    let mut findings: Vec<_> = sections.iter().flat_map(|section| section.findings.clone()).collect();
    if findings.is_empty() {
        findings.push("No lane finished, so there is nothing to compare.".into());
    }
    sections.retain(|section| !section.blocks.is_empty());
    let size = format!("{} in {}", counted(results.file.lanes.len(), "run"), counted(results.lanes.len(), "lane"));
    let subtitle = [Some("Digit Derby report".into()), results.dates(), Some(size)];
    Document {
        title: results.name().unwrap_or("A comparison of devices").into(),
        subtitle: subtitle.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        findings,
        sections,
    }
}

fn notes(results: &Results) -> Section {
    let mut section = Section::new("Notes on the lanes");
    let mut notes = Vec::new();
    for note in results.lanes.iter().flat_map(|lane| lane.notes()) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    section.blocks.extend((!notes.is_empty()).then_some(Block::Notes(notes)));
    section
}
