//! The file that a benchmark leaves for `report`, and its events as lines of JSON.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use derby_protocol::Event;
use derby_protocol::race::{LaneLog, RaceFile};
use serde_json::{Value, json};

use crate::commands::{invocation, terminal};
use crate::host::error::BadInput;
use crate::host::files;

#[derive(Args)]
pub(crate) struct OutputFlags {
    /// Write the results as a race file, which `digit-derby report` takes
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl OutputFlags {
    /// Finds out before the benchmark that its file could not be written.
    pub(super) fn check(&self) -> Result<(), BadInput> {
        self.out.iter().try_for_each(|path| files::check_output(path, "--out"))
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.out.is_some()
    }

    /// Writes the file, if one is asked for. `kind` is the benchmark's name.
    pub(super) fn save(&self, kind: &str, spec: Option<Value>, lanes: Vec<LaneLog>) -> Result<()> {
        let Some(path) = &self.out else { return Ok(()) };
        let mut file = RaceFile::of_kind(kind, spec, lanes);
        file.commands = vec![invocation::repeatable()];
        files::save_result(path, file.to_json().as_bytes())?;
        terminal::note(&format!("Wrote {}", path.display()));
        Ok(())
    }
}

pub(super) fn json_line(lane: &str, event: &Event) -> String {
    let mut line = json!(event);
    line["lane"] = lane.into();
    line.to_string()
}
