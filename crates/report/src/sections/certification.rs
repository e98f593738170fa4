//! What `certify` found.

use derby_protocol::certification::{Certification, Stage};

use crate::document::{Block, Cell, Column, Section, Table};
use crate::results::Results;

pub(super) fn section(results: &Results) -> Section {
    let mut section = Section::new("Certification");
    let devices = &results.file.certifications;
    if devices.is_empty() {
        return section;
    }
    let named = |wanted: fn(&Certification) -> bool| {
        let names =
            devices.iter().filter(|device| wanted(device)).map(|device| format!("{} on {}", device.lane, device.host));
        names.reduce(|all, name| format!("{all}, {name}"))
    };
    let findings = [
        named(|device| !device.has_passed()).map(|names| format!("Failed certification: {names}.")),
        named(|device| device.has_passed() && !device.imitation).map(|names| format!("Certified: {names}.")),
        named(|device| device.has_passed() && device.imitation).map(|names| {
            format!("Passed, but not certified, since a stand-in or a software GPU is no real card: {names}.")
        }),
    ];
    section.findings.push(findings.into_iter().flatten().collect::<Vec<_>>().join(" "));
    let rows = devices.iter().map(|device| {
        vec![
            Cell::with_detail(&device.lane, format!("{} on {}", device.device, device.host)),
            device.score(Stage::Doctor).into(),
            Cell::with_detail(device.score(Stage::Conformance), format!("within {:e}", device.tolerance)),
            device.score(Stage::Benchmark).into(),
            Cell::with_detail(device.outcome(), &device.date),
        ]
    });
    let columns = ["Device", "Doctor's checks", "Conformance cases", "Benchmark runs", "Result"].map(Column::words);
    section.blocks.push(Block::Table(Table::new(columns, rows)));
    let problems = devices.iter().flat_map(|device| {
        let checks = device.checks.iter();
        checks.filter_map(|check| Some(format!("{}, {}: {}", device.lane, check.name, check.problem.as_ref()?)))
    });
    let problems: Vec<_> = problems.collect();
    section.blocks.extend((!problems.is_empty()).then_some(Block::Notes(problems)));
    section
}
