//! A race's lanes as a table.

use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::{EventKind, Record};
use indicatif::HumanCount;

use super::output::table;
use crate::host::text::printable;

/// Lists the lanes by rank, and then what there is to say about any of them.
pub(crate) fn standings_table(race: &RaceFile) -> String {
    let records: Vec<_> = race.lanes.iter().map(LaneLog::record).collect();
    let standings = derby_protocol::race::standings(&records.iter().collect::<Vec<_>>());
    let mut lanes: Vec<_> = race.lanes.iter().zip(&records).zip(standings).collect();
    lanes.sort_by_key(|(_, standing)| standing.rank.unwrap_or(usize::MAX));
    let seconds = |seconds: f64| format!("{seconds:.2} s");
    let rows = lanes.iter().map(|((lane, record), standing)| {
        let started = record.started.as_ref();
        let cells = [
            standing.rank.map(|rank| rank.to_string()),
            Some(lane.lane.clone()),
            started.map(|started| started.device.name.clone()),
            started.map(|started| format!("{} ({})", started.device.engine, started.device.detail)),
            Some(state(record).into()),
            started.map(|started| seconds(started.setup_seconds)),
            record.images_per_second().map(|speed| HumanCount(speed as u64).to_string()),
            started.map(|_| seconds(record.seconds())),
            record.time_to_target().map(seconds),
            record.accuracy().map(|accuracy| format!("{:.2}%", 100.0 * accuracy)),
            standing.agreement.in_words(|other| &race.lanes[other].lane),
        ];
        cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".into())).collect()
    });
    let headings =
        ["#", "LANE", "DEVICE", "ENGINE", "STATE", "SET-UP", "IMAGES/S", "TIME", "TO TARGET", "ACCURACY", "LOSSES"];
    let notes = lanes.iter().flat_map(|((lane, record), _)| {
        let notes = [
            record.closing.as_ref().and_then(EventKind::closing_message),
            record
                .started
                .as_ref()
                .map(|started| started.device.caution.as_str())
                .filter(|caution| !caution.is_empty()),
            record
                .started
                .as_ref()
                .filter(|started| started.device.software)
                .map(|_| "A software GPU, which the CPU emulates."),
            lane.shared.then_some("Shared its processor with another lane."),
            record.slept.then_some("Its device slept, so it is not ranked."),
        ];
        let wait = record.data_wait_seconds.map(|seconds| format!("Waited {seconds:.2} s for data, off the clock."));
        notes
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .chain(wait)
            .map(|note| printable(&format!("{}: {note}", lane.lane)))
    });
    [table(&headings, rows)].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
}

fn state(record: &Record) -> &'static str {
    let unfinished = if record.started.is_some() { "running" } else { "queued" };
    record.closing.as_ref().and_then(EventKind::closing_type).unwrap_or(unfinished)
}
