//! A node's copy on disk of what its runs have produced, which it keeps until the agent has all of it.
//!
//! Each run has a folder. Its file `journal.jsonl` has a [`Header`] and then one [`Entry`] to a line, and each blob is
//! a file named by its digest. A crash can cut the journal anywhere, and what comes before the cut still counts.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use derby_protocol::Event;
use serde::{Deserialize, Serialize};

use crate::host::files::{self, Readers};
use crate::host::runner::{Interruption, Report};
use crate::host::{blob, machine};

const JOURNAL: &str = "journal.jsonl";
const VERSION: u32 = 1;

/// How long a node keeps results that no agent has asked for.
const KEEP: Duration = Duration::from_hours(90 * 24);

/// Says whose results a journal has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// The name of the agent that has assigned the run.
    pub agent: String,
    pub run: String,
    pub attempt: Option<String>,
    /// The `seq` of the first event.
    pub first_seq: usize,
    /// The digest of the checkpoint that was fetched for it.
    pub fetched: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Header {
        version: u32,
        #[serde(flatten)]
        header: Header,
    },
    /// The blob is that of the last event.
    Events {
        events: Vec<Event>,
        blob: Option<String>,
    },
    /// Only the latest one's file is still there.
    Checkpoint {
        blob: String,
    },
    Interrupted(Interruption),
}

/// The folder of a node's journals: `<state dir>/<node's name>/outbox/`.
pub(crate) struct Outbox {
    folder: Option<PathBuf>,
    /// Whether the user has named the state folder, which then stays even if it is empty.
    is_users_own: bool,
}

impl Outbox {
    /// Finds the outbox of the node `name`, under `root` or else in the user's data folder.
    pub(crate) fn locate(root: Option<PathBuf>, name: &str) -> Self {
        let is_users_own = root.is_some();
        Self {
            folder: root.or_else(files::default_state_root).map(|root| root.join(name).join("outbox")),
            is_users_own,
        }
    }

    /// Starts a run's journal.
    pub(super) fn create(&self, header: Header) -> Result<Journal> {
        let outbox = self.folder.as_ref().context("this user has no data folder; give a --state-dir")?;
        let folder = outbox.join(machine::random_hex::<8>());
        files::create_private_folder(&folder)?;
        let open = || {
            let file = File::create_new(folder.join(JOURNAL))?;
            file.lock()?;
            let mut journal = Journal { folder: folder.clone(), file, checkpoint: None };
            journal.write(&Entry::Header { version: VERSION, header }).map(|()| journal)
        };
        open().map_err(|error| files::cannot_write(&folder, error))
    }

    /// Reads the journals that earlier processes have left, newest first. Those of a node that still runs are locked.
    pub(super) fn recover(&self) -> Vec<(Header, Journal, Vec<Report>)> {
        let Some(outbox) = &self.folder else { return Vec::new() };
        let mut found = Vec::new();
        for (name, metadata) in files::list(outbox) {
            let folder = outbox.join(name);
            let file = File::options().read(true).append(true).open(folder.join(JOURNAL));
            let Some(file) = file.ok().filter(|file| file.try_lock().is_ok()) else { continue };
            let idle = files::idle_time(&file.metadata().unwrap_or(metadata));
            let journal = Journal { folder, file, checkpoint: None };
            if idle > KEEP {
                journal.delete();
            } else if let Some((header, reports)) = journal.read() {
                found.push((idle, (header, journal, reports)));
            }
        }
        found.sort_by_key(|(idle, _)| *idle);
        found.into_iter().map(|(_, recovered)| recovered).collect()
    }

    /// Removes the outbox, the node's folder and the state folder, as far as they are empty.
    pub(super) fn tidy(&self) {
        let mut folders =
            self.folder.iter().flat_map(|outbox| outbox.ancestors().take(if self.is_users_own { 2 } else { 3 }));
        let _ = folders.try_for_each(fs::remove_dir);
    }
}

/// One run's folder, for as long as this process has its lock.
pub(super) struct Journal {
    folder: PathBuf,
    file: File,
    /// The digest of the latest checkpoint.
    checkpoint: Option<String>,
}

impl Journal {
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Adds a report. It waits for the disk only at a checkpoint and at the end, since all else can be redone.
    pub(super) fn add(&mut self, report: &Report) -> io::Result<()> {
        if !report.events.is_empty() {
            let blob = report.blob.as_deref().map(|bytes| self.write_blob(bytes)).transpose()?;
            self.write(&Entry::Events { events: report.events.clone(), blob })?;
        }
        if let Some(bytes) = &report.checkpoint {
            let blob = self.write_blob(bytes)?;
            self.write(&Entry::Checkpoint { blob: blob.clone() })?;
            self.file.sync_all()?;
            let earlier = self.checkpoint.replace(blob.clone()).filter(|earlier| *earlier != blob);
            earlier.into_iter().try_for_each(|earlier| fs::remove_file(self.folder.join(earlier)))?;
        }
        if let Some(interruption) = &report.interruption {
            self.write(&Entry::Interrupted(interruption.clone()))?;
        }
        if report.is_last() { self.file.sync_all() } else { Ok(()) }
    }

    pub(super) fn delete(self) {
        // Not every system deletes a file that is open.
        drop(self.file);
        let _ = fs::remove_dir_all(self.folder);
    }

    fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }

    fn write_blob(&self, bytes: &[u8]) -> io::Result<String> {
        let digest = blob::digest(bytes);
        files::create_if_missing(&self.folder.join(&digest), Readers::Owner, bytes).map(|()| digest)
    }

    /// Returns the reports up to the first that is damaged, or `None` if the journal is not of this version.
    fn read(&self) -> Option<(Header, Vec<Report>)> {
        let lines = BufReader::new(&self.file).lines().map_while(io::Result::ok);
        let mut entries = lines.map_while(|line| serde_json::from_str(&line).ok());
        let Entry::Header { version: VERSION, header } = entries.next()? else { return None };
        let read_blob = |digest: &str| {
            let bytes = derby_spec::is_digest(digest).then(|| fs::read(self.folder.join(digest)))?.ok()?;
            (blob::digest(&bytes) == digest).then_some(bytes)
        };
        let reports = entries.map_while(|entry| match entry {
            Entry::Events { events, blob } => {
                let blob = blob.map_or(Some(None), |digest| read_blob(&digest).map(Some))?;
                Some(Report { events, blob, ..Report::default() })
            }
            Entry::Checkpoint { blob } => Some(Report { checkpoint: read_blob(&blob), ..Report::default() }),
            Entry::Interrupted(over) => Some(Report { interruption: Some(over), ..Report::default() }),
            Entry::Header { .. } => None,
        });
        Some((header, reports.collect()))
    }
}
