//! A run under way, and what all sides of the loop do with it.

use derby_dataset::Dataset;
use derby_protocol::event::{self, Finished, Notice, Snapshot};
use derby_protocol::resume::Trainer;
use derby_protocol::{Event, EventKind};
use derby_spec::{Plan, Spec, Weights};

use crate::feed::Feed;
use crate::snapshots::Snapshots;
use crate::stopwatch::{Lap, Stopwatch};
use crate::{CheckpointError, Engine, EngineError, Host};

/// A loss above this ends the run as diverged.
const LARGEST_LOSS: f64 = 1e6;

/// The closing event of a run that did not finish.
pub(super) struct Ended(pub Box<EventKind>);

impl From<EngineError> for Ended {
    fn from(error: EngineError) -> Self {
        Self(Box::new(EventKind::failed(error.to_string())))
    }
}

impl From<CheckpointError> for Ended {
    fn from(error: CheckpointError) -> Self {
        Self(Box::new(EventKind::failed(format!("The run cannot go on from its checkpoint: {error}."))))
    }
}

/// What a checkpoint says of how a run has come this far.
#[derive(Default)]
pub(super) struct History {
    pub part: String,
    pub trainer: Trainer,
    pub moved: Option<String>,
    pub slept: bool,
    /// That of the earlier parts.
    pub communication_seconds: Option<f64>,
}

pub(super) struct Run<'a, E, H> {
    pub plan: &'a Plan,
    /// The plan with the latest amendment's rates. In all else it is the same.
    pub amended: Option<Plan>,
    /// That amendment's revision.
    pub revision: usize,
    pub snapshots: Snapshots,
    pub data: &'a Dataset,
    pub engine: &'a mut E,
    pub host: &'a mut H,
    pub seq: usize,
    /// Steps done.
    pub steps: usize,
    /// The step of the latest evaluation, or 0.
    pub evaluated_step: usize,
    pub is_paused: bool,
    pub history: History,
    /// The steps, the evaluated step and the revision at the latest checkpoint.
    pub saved: Option<[usize; 3]>,
    pub since_saved: Stopwatch,
    pub totals: Finished,
    /// What the latest full batch of test samples took.
    pub test_seconds: Option<f64>,
    /// A set in memory has no feeds.
    pub train_feed: Option<Feed<'a>>,
    pub test_feed: Option<Feed<'a>>,
}

impl<E: Engine, H: Host> Run<'_, E, H> {
    /// Returns the spec in force.
    pub(super) fn spec(&self) -> &Spec {
        self.amended.as_ref().unwrap_or(self.plan).spec()
    }

    pub(super) fn snapshot(&mut self, step: usize, train_seconds: f64, weights: &Weights) {
        let eval_seconds = self.totals.eval_seconds;
        self.snapshots.add(Snapshot { step, train_seconds, eval_seconds, digest: String::new() }, weights);
    }

    pub(super) fn hand_over_snapshots(&mut self) {
        if let Some((mut snapshots, weights)) = self.snapshots.take() {
            self.host.store_snapshots(&mut snapshots, weights);
            self.emit(EventKind::Snapshots(event::Snapshots { snapshots }));
        }
    }

    /// Waits until the first `count` of the `upcoming` samples are in memory, with the other clocks stopped.
    pub(super) async fn wait_for_data(
        &mut self,
        feed: Feed<'_>,
        upcoming: impl Iterator<Item = u32>,
        count: usize,
    ) -> Result<(), Ended> {
        let watch = Stopwatch::start();
        let samples = feed.request(upcoming, count);
        while !feed.wait_for(&samples)? {
            if self.host.stopped().await {
                return Err(self.cancelled());
            }
        }
        *self.totals.data_wait_seconds.get_or_insert(0.0) += watch.lap().seconds;
        Ok(())
    }

    pub(super) fn report_sleep(&mut self, lap: &Lap, expected_seconds: Option<f64>, frozen_before: f64) {
        if let Some(seconds) = lap.sleep(expected_seconds, self.host.frozen_seconds() - frozen_before) {
            let message =
                format!("The device slept or was frozen for {seconds:.0} s, so this run's times are unreliable.");
            self.history.slept = true;
            self.emit(EventKind::Slept(Notice::at(self.steps, message)));
        }
    }

    pub(super) fn cancelled(&self) -> Ended {
        cancelled_at(self.steps)
    }

    pub(super) fn diverged(&self, which: &str, loss: f64) -> Ended {
        let value =
            if loss.is_finite() { format!("reached {loss:.1e}") } else { "is no longer a finite number".into() };
        let spec = self.spec();
        let rate = spec.rate_at(self.steps.saturating_sub(1));
        let hint = match self.steps {
            0 => "No weight has moved yet, so check `data.mean` and `data.std`.".into(),
            _ if rate == spec.optimizer().lr() => format!("Try a lower learning rate: `optimizer.lr` is {rate:?}."),
            _ => format!("Try a lower learning rate: `rate_changes` has set it to {rate:?}."),
        };
        let message = format!("The {which} loss {value} at step {}. {hint}", self.steps);
        Ended(Box::new(EventKind::Diverged(Notice::at(self.steps, message))))
    }

    pub(super) fn emit(&mut self, kind: EventKind) {
        self.host.emit(Event::new(self.seq, kind));
        self.seq += 1;
    }
}

pub(super) fn cancelled_at(step: usize) -> Ended {
    Ended(Box::new(EventKind::Cancelled(Notice::at(step, format!("Stopped at step {step}.")))))
}

/// False for NaN too.
pub(super) fn is_sound(loss: f64) -> bool {
    loss.abs() <= LARGEST_LOSS
}

pub(super) fn expect_count(got: usize, wanted: usize) -> Result<(), EngineError> {
    if got == wanted {
        Ok(())
    } else {
        Err(EngineError::new(format!("The engine gave {got} numbers in place of {wanted}.")))
    }
}
