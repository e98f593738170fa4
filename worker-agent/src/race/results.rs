//! What a race leaves: the table, or events as JSON, and the race file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use derby_protocol::race::{self, LaneLog, RaceFile};
use derby_protocol::{Event, EventKind, Record};
use indicatif::HumanCount;
use serde::Serialize;

use crate::cli::RaceOutput;
use crate::exit::BadInput;
use crate::{files, machine, terminal};

pub(super) struct Output {
    path: PathBuf,
    json: bool,
}

impl Output {
    pub(super) fn new(options: &RaceOutput) -> Result<Self, BadInput> {
        let today = humantime::format_rfc3339(SystemTime::now()).to_string();
        let path = options
            .out
            .clone()
            .unwrap_or_else(|| format!("race-{today:.10}-{}.json", machine::random_hex::<3>()).into());
        files::check_output(&path, "--out")?;
        Ok(Self { path, json: options.json })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn event(&self, lane: &str, event: &Event) -> io::Result<()> {
        #[derive(Serialize)]
        struct InLane<'a> {
            lane: &'a str,
            #[serde(flatten)]
            event: &'a Event,
        }
        if self.json { writeln!(io::stdout(), "{}", serde_json::to_string(&InLane { lane, event })?) } else { Ok(()) }
    }

    pub(super) fn finish(&self, race: &RaceFile) -> Result<()> {
        if !self.json {
            // The exit status is the race's, even if nobody reads the table.
            let _ = writeln!(io::stdout(), "{}", table(race));
        }
        files::save_result(&self.path, race.to_json().as_bytes())?;
        terminal::note(&format!("Wrote {}", self.path.display()));
        Ok(())
    }
}

/// The lanes by rank, and then what there is to say about any of them.
pub(crate) fn table(race: &RaceFile) -> String {
    let records: Vec<_> = race.lanes.iter().map(LaneLog::record).collect();
    let standings = race::standings(&records.iter().collect::<Vec<_>>());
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
        notes.into_iter().flatten().map(|note| terminal::printable(&format!("{}: {note}", lane.lane)))
    });
    [terminal::table(&headings, rows)].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
}

fn state(record: &Record) -> &'static str {
    let unfinished = if record.started.is_some() { "running" } else { "queued" };
    record.closing.as_ref().and_then(EventKind::closing_type).unwrap_or(unfinished)
}
