//! Lanes that did the same work: the verdict, their speeds, and whether their losses agree.

use derby_protocol::comparison::Verdict;
use derby_protocol::race::Agreement;

use crate::document::{Bars, Block, Cell, Column, Section, Table};
use crate::figures::{self, RunFigure};
use crate::lane::Lane;
use crate::numbers::{self, counted};
use crate::results::{Contest, Results};

/// Returns a section for each contest of several lanes, or for the only one.
pub(super) fn sections(results: &Results) -> Vec<Section> {
    let shown: Vec<_> =
        results.contests.iter().filter(|contest| contest.lanes.len() > 1 || results.contests.len() == 1).collect();
    let titled = |(number, contest): (usize, &&Contest)| {
        let mut section = section(results, contest);
        if shown.len() > 1 {
            let name = results.lanes[contest.lanes[0]].spec().and_then(|spec| spec["name"].as_str());
            let title = format!("Spec {number}{}", name.map(|name| format!(" ({name})")).unwrap_or_default());
            section.findings = vec![format!("{title}. {}", section.findings.join(" "))];
            section.heading = title;
        }
        section
    };
    (1..).zip(&shown).map(titled).collect()
}

fn section(results: &Results, contest: &Contest) -> Section {
    let mut section = Section::new("Speed");
    let ranked: Vec<_> = contest.by_rank().into_iter().map(|(lane, place)| (&results.lanes[lane], place)).collect();
    let lanes: Vec<_> = ranked.iter().map(|&(lane, _)| lane).collect();
    section.findings.extend(contest.comparison.verdict_in_words().or_else(|| alone(lanes[0])));
    section.findings.extend(winner(results, contest));
    section.findings.extend(agreement(contest));
    section.findings.extend(doubts(&lanes));
    let bars = |title: &str, figure: &RunFigure| Bars {
        title: title.into(),
        bars: lanes.iter().filter_map(|lane| Some((lane.series.clone(), lane.spread(figure)?))).collect(),
    };
    let charts = [
        bars("Time in seconds (less is better)", &figures::SECONDS),
        bars("Training images a second", &figures::SPEED),
    ];
    section.blocks.extend(work(lanes[0]).map(Block::Text));
    section.blocks.push(Block::Bars(charts.into_iter().filter(|chart| !chart.bars.is_empty()).collect()));
    let rows = ranked.iter().map(|&(lane, place)| {
        let summary = &contest.comparison.lanes[place];
        let mut row = vec![summary.rank.map(|rank| rank.to_string()).unwrap_or_default().into()];
        row.extend(cells(lane));
        row.push(summary.agreement.in_words(|other| &contest.comparison.lanes[other].name).unwrap_or_default().into());
        row
    });
    let columns = [Column::figures("#")].into_iter().chain(columns()).chain([Column::words("Losses")]);
    section.blocks.push(Block::Table(Table::new(columns, rows)));
    section
}

/// Returns the columns that any table of training runs has.
pub(super) fn columns() -> impl Iterator<Item = Column> {
    let figures = ["Runs", "Time, s", "Images/s", "To target, s", "Accuracy", "Energy, J"];
    ["Lane", "Device"].map(Column::words).into_iter().chain(figures.map(Column::figures))
}

/// Returns a lane's cells in those [`columns`].
pub(super) fn cells(lane: &Lane) -> [Cell; 8] {
    let runs = match (lane.finished.len(), lane.runs.len()) {
        (finished, all) if finished == all => all.to_string(),
        (finished, all) => format!("{finished} of {all}"),
    };
    let accuracy = lane.spread(&figures::ACCURACY).map(|accuracy| format!("{:.2}%", 100.0 * accuracy.median));
    let host = lane.hosts.first().map(|host| format!("on {}", host.name));
    [
        Cell::with_detail(lane.name(), host.unwrap_or_default()),
        lane.device_cell(),
        runs.into(),
        Cell::of_spread(lane.spread(&figures::SECONDS)),
        Cell::of_spread(lane.spread(&figures::SPEED)),
        Cell::of_spread(lane.spread(&figures::TO_TARGET)),
        accuracy.unwrap_or_default().into(),
        Cell::of_spread(lane.spread(&figures::ENERGY)),
    ]
}

fn work(lane: &Lane) -> Option<String> {
    let started = lane.started()?;
    let batch = lane.spec().and_then(|spec| spec["batch_size"].as_u64()).map(|size| format!(" of {size} images"));
    Some(format!(
        "Each run trained a net of {} parameters for {}{}. Bars are medians, and error bars go from the least to the most.",
        numbers::count(started.parameters),
        counted(started.total_steps, "step"),
        batch.unwrap_or_default()
    ))
}

fn alone(lane: &Lane) -> Option<String> {
    let [seconds, speed] = [figures::SECONDS, figures::SPEED].map(|figure| lane.spread(&figure));
    let [seconds, speed] = [seconds?, speed?].map(|spread| numbers::figure(spread.median));
    Some(format!("{} took {seconds} s, at {speed} images a second. No other lane finished the same work.", lane.name()))
}

/// Says what hardware the winner is, since a lane's name means little to those who did not run it.
fn winner(results: &Results, contest: &Contest) -> Option<String> {
    let Verdict::Winner { lane, .. } = contest.comparison.verdict() else { return None };
    let lane = &results.lanes[contest.lanes[lane]];
    let device = lane.device()?;
    let host = lane.hosts.first().map(|host| format!(" on {}", host.name)).unwrap_or_default();
    Some(format!("Its device is {}{host}, driven by {}.", device.name, device.engine))
}

fn agreement(contest: &Contest) -> Option<String> {
    let lanes = &contest.comparison.lanes;
    let differing = lanes.iter().filter(|lane| matches!(lane.agreement, Agreement::Differs(_)));
    match differing.map(|lane| lane.name.clone()).reduce(|all, name| format!("{all}, {name}")) {
        Some(names) => Some(format!(
            "The losses do not agree: the first ones of {names} differ. A device computes wrongly, so its speed means nothing."
        )),
        None if lanes.iter().any(|lane| matches!(lane.agreement, Agreement::AgreesLoosely(_))) => {
            Some("The losses agree, with a looser tolerance for the lanes that are not in float32.".into())
        }
        None => (lanes.iter().filter(|lane| lane.agreement == Agreement::Agrees).count() > 1)
            .then(|| "The losses agree: the lanes did the same arithmetic.".into()),
    }
}

/// Returns what would mislead a reader who saw only the verdict.
fn doubts(lanes: &[&Lane]) -> impl Iterator<Item = String> {
    let named = |wanted: fn(&Lane) -> bool| {
        let names = lanes.iter().filter(|lane| wanted(lane)).map(|lane| lane.name().to_owned());
        names.reduce(|all, name| format!("{all}, {name}"))
    };
    let doubts = [
        named(|lane| lane.device().is_some_and(|device| device.stand_in || device.software))
            .map(|names| format!("No real card, so its speed says nothing about one: {names}.")),
        named(|lane| lane.device().is_some_and(|device| device.emulates(device.precision())))
            .map(|names| format!("An emulated precision, so its speed says nothing about the real one: {names}.")),
        named(Lane::was_crowded)
            .map(|names| format!("Perhaps slowed by other work, since the host had more load than cores: {names}.")),
        named(|lane| lane.has_shared).map(|names| format!("Slowed by another lane on the same processor: {names}.")),
        named(|lane| lane.finished.len() < lane.runs.len()).map(|names| format!("Not every run finished: {names}.")),
    ];
    doubts.into_iter().flatten()
}
