//! Runs' events as TensorBoard's event files, which it reads while they grow.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use derby_protocol::EventKind;
use prost::Message;

use super::error::BadInput;
use super::files;

/// The `SessionStatus` of a process that starts to log.
const SESSION_START: i32 = 1;

/// A folder of logs, in which each lane gets a folder of its own.
pub(crate) struct TensorBoard {
    folder: PathBuf,
    /// A lane whose file could not be written has `None`.
    lanes: HashMap<String, Option<File>>,
    /// The lanes that keep checkpoints or go on from one, until their files are started.
    parts: HashMap<String, Part>,
}

/// One process's part of a run.
#[derive(Default)]
struct Part {
    name: Option<String>,
    /// The name of the part that it goes on from.
    after: Option<String>,
    /// What an earlier part has logged from this step on is logged again.
    first_step: usize,
}

impl TensorBoard {
    /// Finds out before the run, and not during it, that the folder cannot be written to.
    pub(crate) fn create(folder: &Path) -> Result<Self, BadInput> {
        fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(|error| {
            let cause = error.kind();
            BadInput(format!("cannot write in {folder:?}: {cause}; give --tensorboard a folder that you can write to"))
        })?;
        Ok(Self { folder: folder.into(), lanes: HashMap::new(), parts: HashMap::new() })
    }

    /// Writes an event's scalars. A lane's first failure is returned, and ends its log but not its run.
    pub(crate) fn log(&mut self, lane: &str, event: &EventKind) -> Result<(), String> {
        // A sweep can have more runs than a process may have open files.
        if event.is_closing() {
            self.lanes.remove(lane);
        }
        match event {
            EventKind::Started(started) if started.part.is_some() => {
                self.parts.insert(lane.into(), Part { name: started.part.clone(), ..Part::default() });
            }
            EventKind::Restored(restored) => {
                let part = self.parts.entry(lane.into()).or_default();
                part.after.clone_from(&restored.after);
                // The checkpoint's own evaluation stays, unless it was taken before that.
                part.first_step = restored.step + usize::from(restored.evaluated_step == restored.step);
            }
            _ => {}
        }
        let events = events_of(event);
        if events.is_empty() {
            return Ok(());
        }
        let file = self.lanes.insert(lane.into(), None).map_or_else(|| self.start(lane).map(Some), Ok);
        let file = file.and_then(|file| file.map(|file| append(file, &events)).transpose());
        let folder = &self.folder;
        let file = file.map_err(|error| format!("The log of {lane} in {folder:?} ends here: {error}."))?;
        self.lanes.insert(lane.into(), file);
        Ok(())
    }

    fn start(&mut self, lane: &str) -> io::Result<File> {
        let part = self.parts.remove(lane);
        let folder = self.folder_of(lane, part.as_ref().and_then(|part| part.after.as_deref()))?;
        let version = Event { wall_time: now(), file_version: Some("brain.Event:2".into()), ..Event::default() };
        let Some(Part { name, first_step, .. }) = part else {
            let file = File::create_new(folder.join(format!("events.out.tfevents.{:.0}.digit-derby", now())))?;
            return append(file, &[version]);
        };
        // TensorBoard reads a folder's files in the order of their names.
        let name = format!("events.out.tfevents.{:.6}.{}", now(), ending(name.as_deref().unwrap_or_default()));
        // At this event it drops what an earlier part logged after its checkpoint.
        let session_log = Some(SessionLog { status: SESSION_START });
        let start = Event { wall_time: now(), step: first_step as i64, session_log, ..Event::default() };
        append(File::create_new(folder.join(name))?, &[version, start])
    }

    /// An earlier run keeps its folder, since TensorBoard would draw two runs in one folder as one curve. A run that
    /// goes on `after` a part on the same device gets that part's.
    fn folder_of(&self, lane: &str, after: Option<&str>) -> io::Result<PathBuf> {
        let name = format!("{lane:.100}").replace(|c: char| !c.is_ascii_alphanumeric() && !"+_".contains(c), "-");
        let has_part = |folder: &Path, part| files::list(folder).any(|(file, _)| file.ends_with(&ending(part)));
        let mut folder = self.folder.join(&name);
        for number in 2.. {
            match fs::create_dir(&folder) {
                Err(_) if after.is_some_and(|part| has_part(&folder, part)) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    folder = self.folder.join(format!("{name}.{number}"))
                }
                created => {
                    created?;
                    break;
                }
            }
        }
        Ok(folder)
    }
}

/// Returns how the name of a part's file ends.
fn ending(part: &str) -> String {
    format!("digit-derby.{}", format!("{part:.32}").replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

/// The tags are those of Horovod's examples. A scalar's step is the number of steps that were done before it.
fn events_of(event: &EventKind) -> Vec<Event> {
    let wall_time = now();
    let scalar = |tag: &str, step: usize, simple_value| Event {
        wall_time,
        step: step as i64,
        file_version: None,
        session_log: None,
        summary: Some(Summary { value: vec![Value { tag: tag.into(), simple_value }] }),
    };
    match event {
        EventKind::Progress(progress) => {
            let steps = progress.losses.iter().zip(progress.first_step..);
            steps.map(|(&loss, step)| scalar("train/loss", step, loss)).collect()
        }
        EventKind::Evaluated(evaluated) => vec![
            scalar("val/loss", evaluated.step, evaluated.loss as f32),
            scalar("val/accuracy", evaluated.step, evaluated.accuracy() as f32),
        ],
        _ => Vec::new(),
    }
}

/// Writes each event as a TFRecord: its length and then its bytes, each followed by a masked CRC-32C.
fn append(mut file: File, events: &[Event]) -> io::Result<File> {
    let mut records = Vec::new();
    for bytes in events.iter().map(Event::encode_to_vec) {
        for part in [&(bytes.len() as u64).to_le_bytes()[..], &bytes] {
            records.extend(part);
            records.extend(crc32c::crc32c(part).rotate_right(15).wrapping_add(0xA282_EAD8).to_le_bytes());
        }
    }
    file.write_all(&records).map(|()| file)
}

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// The names and field numbers here and below are those of TensorBoard's `event.proto` and `summary.proto`.
#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(string, tag = "1")]
    tag: String,
    /// It is one of several kinds of value, so even 0 must be written.
    #[prost(float, required, tag = "2")]
    simple_value: f32,
}
