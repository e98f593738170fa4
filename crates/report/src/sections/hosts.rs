//! The machines that the lanes ran on.

use derby_protocol::HostRecord;

use crate::document::{Block, Cell, Column, Section, Table};
use crate::facts;
use crate::results::Results;

pub(super) fn section(results: &Results) -> Section {
    let mut section = Section::new("Hosts");
    let mut machines = Vec::<Vec<HostRecord>>::new();
    for host in results.lanes.iter().flat_map(|lane| &lane.hosts) {
        let is_same = |other: &HostRecord| (&other.name, &other.processor) == (&host.name, &host.processor);
        match machines.iter_mut().find(|records| is_same(&records[0])) {
            Some(records) => records.push(host.clone()),
            None => machines.push(vec![host.clone()]),
        }
    }
    if !machines.is_empty() {
        let [cores, memory, load] = ["Cores", "Memory", "Load"].map(Column::figures);
        let [host, system, processor, cards, software] =
            ["Host", "System", "Processor", "Cards", "Software"].map(Column::words);
        let columns = [host, system, processor, cores, memory, load, cards, software];
        section.blocks.push(Block::Table(Table::new(columns, machines.iter().map(|records| row(records)))));
    }
    let unrecorded = results.lanes.iter().filter(|lane| lane.started().is_some() && lane.hosts.is_empty());
    if let Some(names) = unrecorded.map(|lane| lane.name().to_owned()).reduce(|all, name| format!("{all}, {name}")) {
        section.blocks.push(Block::Notes(vec![format!("Run by a release that recorded no host: {names}.")]));
    }
    section
}

fn row(records: &[HostRecord]) -> Vec<Cell> {
    let facts = facts::of(records);
    let fact = |name: &str| facts.get(name).cloned().unwrap_or_default();
    let driver = facts.get("Driver").map(|driver| format!("driver {driver}")).unwrap_or_default();
    // A software GPU has a driver and is no card.
    let cards = if fact("Cards").is_empty() && !driver.is_empty() { "none".into() } else { fact("Cards") };
    let load = facts::load(records).map(|load| match [load.least, load.most].map(|load| format!("{load:.1}")) {
        [least, most] if least == most => least,
        [least, most] => format!("{least} to {most}"),
    });
    vec![
        fact("Name").into(),
        Cell::with_detail(fact("Platform"), fact("System")),
        fact("Processor").into(),
        fact("Cores").into(),
        fact("Memory").into(),
        load.unwrap_or_default().into(),
        Cell::with_detail(cards, driver),
        Cell::with_detail(format!("Digit Derby {}", fact("Digit Derby")), facts::libraries(records)),
    ]
}
