//! What a run that goes on after an interruption must know of its earlier events.

use std::fmt;

use serde::{Deserialize, Serialize};

pub use crate::event::Clocks;
use crate::event::{Amended, Started};
use crate::{Event, EventKind};

/// Names what trains a run, as far as that decides its bits and its speed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trainer {
    /// This is the device's ID without its host and its indices, since equal cards are as good as one another.
    pub kind: String,
    pub name: String,
    pub engine: String,
    /// This has the numbers of threads and of ranks.
    pub detail: String,
}

impl Trainer {
    /// No field has more characters than this.
    pub const LONGEST_FIELD: usize = 200;

    /// Returns what trains the run that has started so.
    pub fn of(started: &Started) -> Self {
        let device = &started.device;
        let id = device.id.rsplit('/').next().unwrap_or_default();
        let (stem, indices) = id.split_once(':').unwrap_or((id, ""));
        let kind = [stem, indices.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '+')].concat();
        let plain = |text: &str| text.chars().filter(|letter| !letter.is_control()).take(Self::LONGEST_FIELD).collect();
        Self {
            kind: plain(&kind),
            name: plain(&device.name),
            engine: plain(&device.engine),
            detail: plain(&device.detail),
        }
    }
}

impl fmt::Display for Trainer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({}; {})", self.kind, self.name, self.detail)
    }
}

/// Holds how far a run's watchers have followed it. A run that is given this tells them nothing twice.
///
/// Collect it from the run's events, or [`apply`](Self::apply) each as it comes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    /// This is the `seq` that comes next.
    pub next_seq: usize,
    /// This is `None` until the run has started.
    pub trainer: Option<Trainer>,
    pub target_accuracy: Option<f64>,
    pub steps: usize,
    pub samples: u64,
    /// This is the step of the latest evaluation, or 0.
    pub evaluated_step: usize,
    /// This is the step of the latest snapshot, or 0.
    pub snapshot_step: usize,
    pub clocks: Clocks,
    /// This is the latest amendment.
    pub amended: Option<Amended>,
    pub is_paused: bool,
    pub slept: bool,
    /// This says why the run is not ranked, if it has moved.
    pub moved: Option<String>,
}

impl Reported {
    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        self.next_seq = event.seq.saturating_add(1);
        match &event.kind {
            EventKind::Started(started) => {
                self.trainer = Some(Trainer::of(started));
                self.target_accuracy = started.target_accuracy;
            }
            EventKind::Restored(restored) => {
                self.steps = restored.step;
                self.samples = restored.samples;
                self.evaluated_step = restored.evaluated_step;
                self.clocks = restored.clocks;
                self.slept |= restored.slept;
                self.moved = restored.moved.clone().or(self.moved.take());
            }
            EventKind::Progress(progress) => {
                self.steps = progress.first_step.saturating_add(progress.losses.len());
                self.samples = progress.samples;
                self.clocks.train_seconds = progress.train_seconds;
                self.clocks.data_wait_seconds = progress.data_wait_seconds;
            }
            EventKind::Evaluated(evaluated) => {
                self.evaluated_step = evaluated.step;
                self.clocks.eval_seconds = evaluated.eval_seconds;
                if self.target_accuracy.is_some_and(|target| evaluated.accuracy() >= target) {
                    self.clocks.target_seconds.get_or_insert(evaluated.seconds());
                }
            }
            EventKind::Snapshots(event) => {
                self.snapshot_step = event.snapshots.last().map_or(self.snapshot_step, |snapshot| snapshot.step);
            }
            EventKind::Amended(amended) => self.amended = Some(amended.clone()),
            EventKind::Paused => self.is_paused = true,
            EventKind::Resumed => self.is_paused = false,
            EventKind::Slept(_) => self.slept = true,
            _ => {}
        }
    }
}

impl<'a> FromIterator<&'a Event> for Reported {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        let mut reported = Self::default();
        events.into_iter().for_each(|event| reported.apply(event));
        reported
    }
}
