//! Lanes that have no rival, because each trained a spec of its own, as in a sweep.

use std::collections::BTreeMap;

use serde_json::Value;

use super::contests;
use crate::document::{Block, Cell, Column, Section, Table};
use crate::figures;
use crate::lane::Lane;
use crate::results::Results;

/// A cell names at most so many fields of a spec.
const MOST_FIELDS: usize = 4;

pub(super) fn section(results: &Results) -> Section {
    let has_contest = results.contests.iter().any(|contest| contest.lanes.len() > 1);
    let mut section = Section::new(if has_contest { "Other specs" } else { "Specs, by accuracy" });
    let alone = results.contests.iter().filter(|contest| contest.lanes.len() == 1 && results.contests.len() > 1);
    let mut lanes: Vec<_> = alone.map(|contest| &results.lanes[contest.lanes[0]]).collect();
    if lanes.is_empty() {
        return section;
    }
    let accuracy = |lane: &Lane| lane.spread(&figures::ACCURACY).map(|accuracy| accuracy.median);
    // As in a sweep's own table, the lower test loss breaks a tie.
    let loss = |lane: &Lane| lane.typical.evaluations.last().map_or(f64::INFINITY, |last| last.loss);
    lanes.sort_by(|a, b| {
        accuracy(b).unwrap_or(-1.0).total_cmp(&accuracy(a).unwrap_or(-1.0)).then(loss(a).total_cmp(&loss(b)))
    });
    let specs: Vec<_> = results.contests.iter().map(|contest| fields(&results.lanes[contest.lanes[0]])).collect();
    let differences = |lane: &Lane| {
        let own =
            fields(lane).into_iter().filter(|(path, value)| specs.iter().any(|spec| spec.get(path) != Some(value)));
        let mut own: Vec<_> = own.map(|(path, value)| format!("{path}={value}")).collect();
        // Of two different nets, the name says more than the layers do.
        own.sort_by_key(|field| (!field.starts_with("name="), field.starts_with("layers.")));
        let more = if own.len() > MOST_FIELDS { ", …" } else { "" };
        own.truncate(MOST_FIELDS);
        own.join(", ") + more
    };
    if let Some(best) = accuracy(lanes[0]).filter(|_| !has_contest) {
        section.findings.push(format!(
            "The lanes trained different specs, so their times are not ranked. The highest accuracy, {:.2}%, was that of {}.",
            100.0 * best,
            lanes[0].name()
        ));
    }
    let rows =
        lanes.iter().map(|lane| [Cell::from(differences(lane))].into_iter().chain(contests::cells(lane)).collect());
    let columns = [Column::words("Spec")].into_iter().chain(contests::columns());
    section.blocks.push(Block::Table(Table::new(columns, rows)));
    section
}

/// Returns each number and text in a lane's spec, by its path.
fn fields(lane: &Lane) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    let mut pending: Vec<_> = lane.spec().map(|spec| (String::new(), spec)).into_iter().collect();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(members) => {
                pending.extend(members.iter().map(|(name, value)| (format!("{path}.{name}"), value)))
            }
            Value::Array(items) => {
                pending.extend((0..).zip(items).map(|(index, item)| (format!("{path}.{index}"), item)))
            }
            Value::String(text) => drop(fields.insert(path.trim_start_matches('.').into(), format!("{text:.24}"))),
            other => drop(fields.insert(path.trim_start_matches('.').into(), other.to_string())),
        }
    }
    fields
}
