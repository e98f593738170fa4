//! What a race leaves: the table, or events as JSON, and the race file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use derby_protocol::Event;
use derby_protocol::race::RaceFile;
use serde::Serialize;

use super::terminal;
use crate::host::error::BadInput;
use crate::host::{files, machine};

#[derive(Args)]
pub(super) struct OutputFlags {
    /// The race file to write [default: race-DATE-ID.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print every event with its lane, one JSON object a line, in place of the table
    #[arg(long)]
    json: bool,
}

/// Returns the name of a file of results that was given none, such as `race-2026-01-31-5f3a9c.json`.
pub(super) fn dated_file(stem: &str) -> PathBuf {
    let today = humantime::format_rfc3339(SystemTime::now()).to_string();
    format!("{stem}-{today:.10}-{}.json", machine::random_hex::<3>()).into()
}

/// Where `race` and `merge` put their events, their table and their race file.
pub(super) struct Output {
    path: PathBuf,
    json: bool,
}

impl Output {
    pub(super) fn new(flags: &OutputFlags) -> Result<Self, BadInput> {
        let path = flags.out.clone().unwrap_or_else(|| dated_file("race"));
        files::check_output(&path, "--out")?;
        Ok(Self { path, json: flags.json })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_json(&self) -> bool {
        self.json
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
            let _ = writeln!(io::stdout(), "{}", terminal::standings_table(race));
        }
        self.save(race)
    }

    pub(super) fn save(&self, race: &RaceFile) -> Result<()> {
        files::save_result(&self.path, race.to_json().as_bytes())?;
        terminal::note(&format!("Wrote {}", self.path.display()));
        Ok(())
    }
}
