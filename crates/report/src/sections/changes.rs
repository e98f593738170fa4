//! What has changed since a baseline, in speed and in the hosts.

use super::experiments::size_in_words;
use crate::baseline::{self, Change};
use crate::document::{Block, Cell, Column, Section, Table};
use crate::lane::Lane;
use crate::numbers::counted;
use crate::results::Results;

pub(super) fn section(results: &Results, earlier: &Results) -> Section {
    let date = earlier.dates().map(|date| format!(" of {date}")).unwrap_or_default();
    let mut section = Section::new(format!("Since the baseline{date}"));
    let pairs: Vec<_> = results.lanes.iter().zip(baseline::pair(&results.lanes, &earlier.lanes)).collect();
    let matched: Vec<_> = pairs.iter().filter_map(|&(now, then)| Some((now, then?))).collect();
    let gone = earlier.lanes.iter().filter(|lane| matched.iter().all(|(_, then)| !std::ptr::eq(*lane, *then)));
    let rows = pairs.iter().map(|&(now, then)| speed_row(now, then)).chain(gone.map(|lane| bare_row(lane, "gone")));
    let figures = ["Then", "Now", "Change"].map(Column::figures);
    let columns = ["Lane", "Speed"].map(Column::words).into_iter().chain(figures).chain([Column::words("Verdict")]);
    section.blocks.push(Block::Table(Table::new(columns, rows)));

    let (recorded, unrecorded): (Vec<_>, Vec<_>) =
        matched.iter().partition(|(now, then)| !now.hosts.is_empty() && !then.hosts.is_empty());
    let changes = host_changes(&recorded);
    let hosts = match changes.len() {
        0 if recorded.is_empty() => "",
        0 => " The hosts are unchanged.",
        _ => " The hosts have changed.",
    };
    section.findings.push(format!("Since the baseline{date}, {}.{hosts}", speeds_in_words(&matched)));
    if !changes.is_empty() {
        let columns = ["Host of", "What changed", "Then", "Now"].map(Column::words);
        section.blocks.push(Block::Table(Table::new(columns, changes)));
    }
    if !unrecorded.is_empty() {
        let lanes = counted(unrecorded.len(), "lane");
        section
            .blocks
            .push(Block::Notes(vec![format!("For {lanes}, one of the two races has no record of the host.")]));
    }
    section
}

fn speeds_in_words(matched: &[(&Lane, &Lane)]) -> String {
    let alike = matched.iter().filter(|(now, then)| now.work() == then.work());
    let changes: Vec<_> = alike.filter_map(|(now, then)| Some((now.name(), Change::of(now, then)?))).collect();
    let clear = changes
        .iter()
        .filter_map(|(name, change)| Some(format!("{name} is {:.0}% {}", change.percent().abs(), change.direction()?)));
    match clear.reduce(|all, one| format!("{all}, {one}")) {
        Some(clear) => clear,
        None if changes.is_empty() => "no lane has done the same work, so no speeds can be compared".into(),
        None => "no lane's speed has changed beyond the noise".into(),
    }
}

fn speed_row(now: &Lane, then: Option<&Lane>) -> Vec<Cell> {
    let Some(then) = then else { return bare_row(now, "new") };
    let Some(change) = Change::of(now, then) else { return bare_row(now, "no speed to compare") };
    let figure = match change.point {
        Some((figure, size)) => Cell::with_detail(figure.heading, format!("at {}", size_in_words(figure.size, size))),
        None => "Images/s".into(),
    };
    let (percent, verdict) = match now.work() == then.work() {
        true => (format!("{:+.1}%", change.percent()), change.direction().unwrap_or("within the noise")),
        false => (String::new(), "other spec or data: not compared"),
    };
    let earlier_name = if then.name() == now.name() { String::new() } else { format!("was {}", then.name()) };
    let [before, after] = [change.then, change.now].map(|speed| Cell::of_spread(Some(speed)));
    vec![Cell::with_detail(now.name(), earlier_name), figure, before, after, percent.into(), verdict.into()]
}

fn bare_row(lane: &Lane, verdict: &str) -> Vec<Cell> {
    [lane.name(), "", "", "", "", verdict].map(Cell::from).into()
}

/// Returns a row for each change. Lanes that had the same one share it.
fn host_changes(matched: &[(&Lane, &Lane)]) -> Vec<Vec<Cell>> {
    let mut changes = Vec::<(String, [String; 3])>::new();
    for (now, then) in matched {
        for change in baseline::host_changes(now, then) {
            match changes.iter_mut().find(|(_, known)| *known == change) {
                Some((lanes, _)) => *lanes = format!("{lanes}, {}", now.name()),
                None => changes.push((now.name().into(), change)),
            }
        }
    }
    changes.into_iter().map(|(lanes, change)| [lanes].into_iter().chain(change).map(Cell::from).collect()).collect()
}
