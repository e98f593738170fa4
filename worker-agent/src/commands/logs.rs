//! Lanes from logs, as batch systems leave them: with banners, with a prefix on each line, with several runs, or cut
//! short.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use derby_protocol::race::{self, LaneLog, RaceFile};
use derby_protocol::{Event, EventKind};
use serde::Deserialize;
use serde_json::Value;

use super::parts;
use crate::host::error::BadInput;
use crate::host::text;

const LARGEST_LOG: u64 = 1 << 30;

/// Reads logs and race files as one race. `output` is the file that the command will write.
pub(super) fn read(paths: &[PathBuf], output: &Path) -> Result<RaceFile, BadInput> {
    let read = |path: &PathBuf| {
        let in_file = |problem: String| BadInput(format!("{}: {problem}", path.display()));
        let text = text_of(path).map_err(|error| in_file(format!("cannot read it: {error}")))?;
        match race_file(&text).map_err(in_file)? {
            Some(race) => Ok(race),
            None if path.canonicalize().ok() == output.canonicalize().ok() => {
                Err(in_file("--out would replace this log; choose another".into()))
            }
            None => {
                runs(&text, &path.file_stem().unwrap_or_default().to_string_lossy()).map(RaceFile::new).map_err(in_file)
            }
        }
    };
    let mut races = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let mut all = RaceFile::new(Vec::new());
    all.lanes = parts::join(races.iter_mut().flat_map(|race| std::mem::take(&mut race.lanes)).collect());
    Ok(RaceFile::merge(races.into_iter().chain([all])))
}

fn text_of(path: &Path) -> std::io::Result<String> {
    let too_large = || std::io::Error::other(format!("it is over the limit of {} GiB", LARGEST_LOG >> 30));
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > LARGEST_LOG || file.take(LARGEST_LOG + 1).read_to_end(&mut bytes)? as u64 > LARGEST_LOG
    {
        return Err(too_large());
    }
    derby_spec::refuse_lfs_pointer(&bytes).map_err(std::io::Error::other)?;
    Ok(text::decode(&bytes))
}

fn race_file(text: &str) -> Result<Option<RaceFile>, String> {
    #[derive(Deserialize)]
    struct Head {
        format: String,
        version: u32,
    }
    let damaged = |error| format!("the race file is damaged: {error}; save it again, or merge its logs");
    match serde_json::from_str::<Head>(text) {
        Ok(head) if head.format != race::FORMAT => Ok(None),
        Ok(head) if head.version > race::VERSION => {
            Err(format!("its version {} is newer than this build reads; upgrade Digit Derby", head.version))
        }
        Ok(_) => serde_json::from_str(text).map(Some).map_err(damaged),
        Err(error) if text.contains(&format!("\"{}\"", race::FORMAT)) && text.contains("\"lanes\"") => {
            Err(damaged(error))
        }
        Err(_) => Ok(None),
    }
}

fn runs(text: &str, default_name: &str) -> Result<Vec<LaneLog>, String> {
    let mut lanes = Vec::<LaneLog>::new();
    let mut latest = HashMap::new();
    for (at, value) in objects_in(text).filter(|(_, value)| value["seq"].is_u64() && value["type"].is_string()) {
        let line = || 1 + text[..at].matches('\n').count();
        let name = value["lane"].as_str().unwrap_or(default_name).to_owned();
        let event =
            Event::deserialize(&value).map_err(|error| format!("line {} is a damaged event: {error}", line()))?;
        if event.seq == 0 {
            latest.insert(name.clone(), lanes.len());
            lanes.push(LaneLog::new(&name, false, Vec::new()));
        }
        match latest.get(&name).map(|&lane| &mut lanes[lane].events) {
            Some(events) if events.len() == event.seq => events.push(event),
            events => {
                let expected = events.map_or(0, |events| events.len());
                return Err(format!(
                    "line {} has event {}, where {expected} should be; give each job a log of its own, whole",
                    line(),
                    event.seq
                ));
            }
        }
    }
    for lane in lanes.iter_mut().filter(|lane| !lane.events.iter().any(|event| event.kind.is_closing())) {
        lane.events.push(Event::new(
            lane.events.len(),
            EventKind::failed("The log ends before the run does. Its job was killed, or is still going."),
        ));
    }
    parts::drop_false_starts(&mut lanes);
    if lanes.is_empty() {
        Err("it has no events; make it with `digit-derby train SPEC --json`".into())
    } else {
        Ok(lanes)
    }
}

/// Returns each JSON object and where it starts, whatever stands between them.
fn objects_in(text: &str) -> impl Iterator<Item = (usize, Value)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let at = next + text[next..].find('{')?;
            let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter();
            next = at + 1;
            if let Some(Ok(value)) = values.next() {
                next = at + values.byte_offset();
                return Some((at, value));
            }
        }
    })
}
