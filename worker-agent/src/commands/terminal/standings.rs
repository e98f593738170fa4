//! A race's lanes as a table.

use derby_protocol::comparison::LaneSummary;
use derby_protocol::race::{self, LaneLog, RaceFile};
use derby_protocol::{EventKind, Precision, Record, Spread};
use indicatif::HumanCount;

use super::output::table;
use crate::host::text::printable;

const HEADINGS: [&str; 11] =
    ["#", "LANE", "DEVICE", "ENGINE", "STATE", "SET-UP", "IMAGES/S", "TIME", "TO TARGET", "ACCURACY", "LOSSES"];

/// Lists the lanes by rank, then what there is to say about any of them, and then the verdict.
pub(crate) fn standings_table(race: &RaceFile) -> String {
    let records: Vec<_> = race.lanes.iter().map(LaneLog::record).collect();
    let comparison = race::compare(&race.lanes, &records);
    let has_energy = records.iter().any(|record| record.joules().is_some());
    let rows = comparison.by_rank().into_iter().map(|lane| {
        let typical = &records[lane.typical];
        let started = typical.started.as_ref();
        let spread = |figure: fn(&Record) -> Option<f64>| {
            Spread::of(lane.finished.iter().filter_map(|&run| figure(&records[run]))).or(Spread::of(figure(typical)))
        };
        let median_seconds = |figure| spread(figure).map(|spread| format!("{:.2} s", spread.median));
        let cells = [
            lane.rank.map(|rank| rank.to_string()),
            Some(lane.name.clone()),
            started.map(|started| started.device.name.clone()),
            started.map(|started| format!("{} ({})", started.device.engine, started.device.detail)),
            Some(state(lane, typical)),
            median_seconds(|record| Some(record.started.as_ref()?.setup_seconds)),
            spread(Record::images_per_second).map(|speed| speed.in_words(|speed| HumanCount(speed as u64).to_string())),
            started
                .and(spread(|record| Some(record.seconds())))
                .map(|time| time.in_words(|time| format!("{time:.2} s"))),
            median_seconds(Record::time_to_target),
            spread(Record::accuracy).map(|accuracy| format!("{:.2}%", 100.0 * accuracy.median)),
            lane.agreement.in_words(|other| &comparison.lanes[other].name),
        ];
        let energy = has_energy.then(|| spread(Record::joules).map(|joules| format!("{:.0} J", joules.median)));
        cells.into_iter().chain(energy).map(|cell| cell.unwrap_or_else(|| "-".into())).collect()
    });
    let headings: Vec<_> = HEADINGS.into_iter().chain(has_energy.then_some("ENERGY")).collect();
    let notes = comparison.by_rank().into_iter().flat_map(|lane| {
        let of_runs = lane.runs.iter().flat_map(|&run| {
            let log = &race.lanes[run];
            notes_on_run(log, &records[run]).map(move |note| format!("{}: {note}", log.lane))
        });
        of_runs.chain(notes_on_device(&records[lane.typical]).map(|note| format!("{}: {note}", lane.name)))
    });
    let legend =
        comparison.has_repeats().then(|| "Figures are medians of the finished runs, with their ranges.".into());
    let precisions = Precision::explain(records.iter().map(Record::precision));
    let lines = notes.chain(precisions).chain(legend).chain(comparison.verdict_in_words()).map(|line| printable(&line));
    [table(&headings, rows)].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

fn notes_on_run(log: &LaneLog, record: &Record) -> impl Iterator<Item = String> {
    let notes = [
        record.closing.as_ref().and_then(EventKind::closing_message),
        log.shared.then_some("Shared its processor with another lane."),
        record.slept.then_some("Its device slept, so it is not ranked."),
    ];
    let wait = record.data_wait_seconds.map(|seconds| format!("Waited {seconds:.2} s for data, off the clock."));
    notes.into_iter().flatten().map(str::to_owned).chain(record.notes_on_resuming()).chain(wait)
}

fn notes_on_device(record: &Record) -> impl Iterator<Item = String> {
    let notes = record.started.iter().map(|started| &started.device).flat_map(|device| {
        [
            Some(device.caution.clone()).filter(|caution| !caution.is_empty()),
            device.certified_in_words(),
            device.software.then(|| "A software GPU, which the CPU emulates.".into()),
        ]
    });
    notes.flatten()
}

fn state(lane: &LaneSummary, typical: &Record) -> String {
    if lane.runs.len() > 1 {
        return format!("{} of {} finished", lane.finished.len(), lane.runs.len());
    }
    let unfinished = if typical.started.is_some() { "running" } else { "queued" };
    typical.closing.as_ref().and_then(EventKind::closing_type).unwrap_or(unfinished).into()
}
