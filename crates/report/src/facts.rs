//! Host records in words.

use std::collections::BTreeMap;

use derby_protocol::{HostRecord, Spread};

use crate::numbers;

/// Returns each lasting fact by its name. Where the records differ, it lists all their values.
pub(crate) fn of(hosts: &[HostRecord]) -> BTreeMap<String, String> {
    let mut facts = BTreeMap::<String, Vec<String>>::new();
    for (name, value) in hosts.iter().flat_map(of_one).filter(|(_, value)| !value.is_empty()) {
        let values = facts.entry(name).or_default();
        if !values.contains(&value) {
            values.push(value);
        }
    }
    facts.into_iter().map(|(name, values)| (name, values.join("; "))).collect()
}

pub(crate) fn load(hosts: &[HostRecord]) -> Option<Spread> {
    Spread::of(hosts.iter().filter_map(|host| host.load))
}

/// Lists the libraries of some hosts with their versions.
pub(crate) fn libraries(hosts: &[HostRecord]) -> String {
    let mut all: Vec<_> =
        hosts.iter().flat_map(|host| &host.libraries).map(|(name, version)| format!("{name} {version}")).collect();
    all.sort();
    all.dedup();
    all.join(", ")
}

fn of_one(host: &HostRecord) -> impl Iterator<Item = (String, String)> {
    let cards = host.cards.chunk_by(String::eq).map(|alike| match alike.len() {
        1 => alike[0].clone(),
        count => format!("{count} × {}", alike[0]),
    });
    let facts = [
        ("Name", host.name.clone()),
        ("Platform", host.platform.clone()),
        ("System", host.system.clone()),
        ("Processor", host.processor.clone()),
        ("Cores", host.cores.map(|cores| cores.to_string()).unwrap_or_default()),
        ("Memory", host.memory_bytes.map(numbers::bytes).unwrap_or_default()),
        ("Cards", cards.collect::<Vec<_>>().join(", ")),
        ("Driver", host.driver.clone()),
        ("Digit Derby", host.version.clone()),
    ];
    facts.into_iter().map(|(name, value)| (name.into(), value)).chain(host.libraries.clone())
}
