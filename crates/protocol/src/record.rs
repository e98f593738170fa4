//! Folding a run's events into its state.

use crate::event::{DeviceUsage, Evaluated, Started};
use crate::lab::Measured;
use crate::{Event, EventKind, Precision};

/// Holds what a run's events add up to so far.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// This is the `seq` that comes next.
    pub next_seq: usize,
    /// This is the run's place in the queue, while it waits.
    pub position: Option<usize>,
    /// Its spec and that spec's digest are those of the run's latest amendment, if it has one.
    pub started: Option<Started>,
    /// This many steps were done before these events, which go on from a checkpoint. It is 0 for a whole run.
    #[doc(hidden)]
    pub first_step: usize,
    /// There is one loss for each step.
    pub losses: Vec<f32>,
    /// This holds the steps done and the race clock after each chunk.
    pub clock: Vec<(usize, f64)>,
    pub evaluations: Vec<Evaluated>,
    /// Only an experiment has measurements.
    pub measurements: Vec<Measured>,
    pub samples: u64,
    pub train_seconds: f64,
    pub eval_seconds: f64,
    /// This is the wait for a set that is read from its file.
    pub data_wait_seconds: Option<f64>,
    /// This is the latest usage of each rank.
    pub usage: Vec<DeviceUsage>,
    pub paused: bool,
    pub slept: bool,
    /// If more than one device has trained the run, this is a sentence that says so, and that it is not ranked.
    #[doc(hidden)]
    pub moved: Option<String>,
    /// This is the time to the target, if that was reached before `first_step`.
    pub(crate) earlier_target_seconds: Option<f64>,
    /// This is the event that ended the run.
    pub closing: Option<EventKind>,
}

impl FromIterator<Event> for Record {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut record = Self::default();
        events.into_iter().for_each(|event| record.apply(event));
        record
    }
}

impl Record {
    /// Adds the next event. One that was seen before, or that follows the end, changes nothing.
    pub fn apply(&mut self, event: Event) {
        if event.seq < self.next_seq || self.closing.is_some() {
            return;
        }
        self.next_seq = event.seq.saturating_add(1);
        match event.kind {
            EventKind::Queued(queued) => self.position = Some(queued.position),
            EventKind::Started(started) => {
                self.started = Some(started);
                self.position = None;
            }
            EventKind::Amended(amended) => {
                if let Some(started) = &mut self.started {
                    started.spec_digest = amended.spec_digest;
                    started.spec = Some(amended.spec);
                }
            }
            EventKind::Restored(restored) => {
                if self.losses.is_empty() {
                    self.first_step = restored.step;
                    self.samples = restored.samples;
                    self.train_seconds = restored.clocks.train_seconds;
                    self.eval_seconds = restored.clocks.eval_seconds;
                    self.earlier_target_seconds = restored.clocks.target_seconds;
                }
                self.slept |= restored.slept;
                self.moved = restored.moved.or(self.moved.take());
            }
            EventKind::Progress(progress) => {
                self.losses.extend(progress.losses);
                self.samples = progress.samples;
                self.train_seconds = progress.train_seconds;
                self.data_wait_seconds = progress.data_wait_seconds;
                self.clock.push((self.steps(), self.seconds()));
            }
            EventKind::Evaluated(evaluated) => {
                self.eval_seconds = evaluated.eval_seconds;
                self.evaluations.push(evaluated);
            }
            EventKind::Measured(point) => self.measurements.push(point),
            EventKind::Usage(usage) => self.usage = usage.devices,
            EventKind::Paused => self.paused = true,
            EventKind::Resumed => self.paused = false,
            EventKind::Slept(_) => self.slept = true,
            EventKind::Finished(finished) => {
                self.data_wait_seconds = finished.data_wait_seconds;
                self.closing = Some(EventKind::Finished(finished));
            }
            kind if kind.is_closing() => self.closing = Some(kind),
            _ => {}
        }
    }

    /// Returns the number of steps done.
    #[doc(hidden)]
    pub fn steps(&self) -> usize {
        self.first_step.saturating_add(self.losses.len())
    }

    /// Says what a reader should know of a run that went on from a checkpoint.
    #[doc(hidden)]
    pub fn notes_on_resuming(&self) -> impl Iterator<Item = String> + use<> {
        let missing = |step| format!("It went on from step {step}, and the log of the steps before is missing.");
        self.moved.clone().into_iter().chain((self.first_step > 0).then(|| missing(self.first_step)))
    }

    /// Returns the race clock, which is training plus evaluation.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }

    /// Returns the speed over training time alone.
    pub fn images_per_second(&self) -> Option<f64> {
        (self.train_seconds > 0.0).then(|| self.samples as f64 / self.train_seconds)
    }

    /// Returns the accuracy at the latest evaluation.
    pub fn accuracy(&self) -> Option<f64> {
        self.evaluations.last().map(Evaluated::accuracy)
    }

    /// Returns the race clock when an evaluation first reached the spec's target.
    pub fn time_to_target(&self) -> Option<f64> {
        let target = self.started.as_ref()?.target_accuracy?;
        let first = self.evaluations.iter().find(|evaluation| evaluation.accuracy() >= target);
        self.earlier_target_seconds.or(first.map(Evaluated::seconds))
    }

    /// Returns the ranks' mean utilisation and their memory together, such as `93% busy, 1.2 GB`.
    pub fn usage_in_words(&self) -> Option<String> {
        let busy: Vec<_> = self.usage.iter().filter_map(|usage| usage.utilisation).collect();
        let busy =
            (!busy.is_empty()).then(|| format!("{:.0}% busy", 100.0 * busy.iter().sum::<f64>() / busy.len() as f64));
        let memory = self.usage.iter().filter_map(|usage| usage.memory_bytes).reduce(u64::saturating_add);
        let memory = memory.map(|bytes| match bytes as f64 / 1e6 {
            megabytes @ ..1000.0 => format!("{megabytes:.0} MB"),
            megabytes => format!("{:.1} GB", megabytes / 1000.0),
        });
        busy.into_iter().chain(memory).reduce(|busy, memory| format!("{busy}, {memory}"))
    }

    /// Returns the time that a rank spent communicating, once a run on several devices has finished.
    pub fn communication_seconds(&self) -> Option<f64> {
        if let Some(EventKind::Finished(finished)) = &self.closing { finished.communication_seconds } else { None }
    }

    /// Returns the energy that a finished run took, if its devices told.
    #[doc(hidden)]
    pub fn joules(&self) -> Option<f64> {
        if let Some(EventKind::Finished(finished)) = &self.closing { finished.joules } else { None }
    }

    /// Tells whether the run took all its steps, and its times can be trusted as one device's.
    pub(crate) fn has_finished_awake(&self) -> bool {
        matches!(self.closing, Some(EventKind::Finished(_))) && !self.slept && self.moved.is_none()
    }

    /// Tells whether both runs had the same spec and samples. It returns `None` until both have started.
    pub(crate) fn same_digests(&self, other: &Self) -> Option<bool> {
        let ours = self.started.as_ref()?;
        let theirs = other.started.as_ref()?;
        Some(ours.spec_digest == theirs.spec_digest && ours.data_digest == theirs.data_digest)
    }

    /// Returns the precision that the run computes in. It is float32 until the run has started.
    #[doc(hidden)]
    pub fn precision(&self) -> Precision {
        self.started.as_ref().map(|started| started.device.precision()).unwrap_or_default()
    }

    /// Tells whether the first losses are within 1e-3 and the next four within 2e-2, both relative above 1.
    /// If either run is in tf32, those are 5e-3 and 5e-2; in bf16, 2e-2 and 0.1.
    /// It returns `None` while a run may still bring losses that could change the answer.
    pub fn losses_agree(&self, other: &Self) -> Option<bool> {
        if self.first_step > 0 || other.first_step > 0 {
            return None;
        }
        let tolerances = self.precision().max(other.precision()).tolerances();
        let near =
            |((a, b), tolerance): ((&f32, &f32), f32)| (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0);
        let complete =
            |run: &Self| run.losses.len() >= tolerances.len() || run.closing.is_some() && !run.losses.is_empty();
        let agree = self.losses.iter().zip(&other.losses).zip(tolerances).all(near);
        (!agree || complete(self) && complete(other)).then_some(agree)
    }
}
