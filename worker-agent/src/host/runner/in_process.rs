//! One run in this process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use derby_dataset::Dataset;
use derby_protocol::event::Snapshot;
use derby_protocol::wire::Amendment;
use derby_protocol::{ConfusionMatrix, Event, EventKind, HostRecord};
use derby_spec::{Plan, Weights};
use derby_training::{Checkpoint, Engine, EngineError, Host, Occasion, Order, Resume};

use super::checkpoints::Schedule;
use super::control::RunControl;
use super::watchdog::Watchdog;
use crate::host::devices::Choice;
use crate::host::engines::{EnergyMeter, NativeEngine, Setup};
use crate::host::inputs::Inputs;
use crate::host::{blob, record};

/// Snapshots leave a run in batches, this many seconds apart. Whoever stores them shares the lane's processor, and a
/// run that is shorter has it to itself.
const SNAPSHOT_PERIOD: f64 = 0.5;

/// How a run ended.
pub(crate) struct Outcome {
    pub closing: EventKind,
    /// The weights of a run that finished, or that a `stop` control ended.
    pub weights: Option<Weights>,
}

/// A way to hand a blob on, ahead of the event that names it.
pub(super) type BlobSender = fn(Vec<u8>) -> io::Result<()>;

/// A way to keep snapshots, which does what [`Host::store_snapshots`] does.
pub(crate) type SnapshotKeeper<'a> = &'a dyn Fn(&mut [Snapshot], Vec<u8>);

/// A way to keep a checkpoint.
pub(super) type CheckpointKeeper<'a> = &'a dyn Fn(Checkpoint);

/// A run's ties to whoever started it.
pub(super) struct Supervision<'a> {
    /// A flag that ends the run as cancelled.
    pub stop: &'a AtomicBool,
    pub control: &'a RunControl,
    /// Where a confusion matrix goes that is too large for its event. With `None` it is dropped.
    pub send_confusion: Option<BlobSender>,
    /// With `None`, the run takes no snapshots.
    pub keep_snapshots: Option<SnapshotKeeper<'a>>,
    /// With `None`, it takes no checkpoints.
    pub checkpoints: Option<(Schedule, CheckpointKeeper<'a>)>,
}

/// Trains until the end, or until `stop` is set, and keeps no confusion matrix that is too large for its event.
/// `emit` gets every event, a failure to start included.
pub(crate) fn run(
    inputs: &Inputs,
    choice: Choice,
    setup: &Setup,
    stop: &AtomicBool,
    emit: impl FnMut(Event),
) -> Outcome {
    run_with_snapshots(inputs, choice, setup, stop, None, emit)
}

/// Does the same as [`run`], and takes snapshots if there is a way to keep them.
pub(crate) fn run_with_snapshots(
    inputs: &Inputs,
    choice: Choice,
    setup: &Setup,
    stop: &AtomicBool,
    keep_snapshots: Option<SnapshotKeeper>,
    emit: impl FnMut(Event),
) -> Outcome {
    let control = &RunControl::default();
    let supervision = Supervision { stop, control, send_confusion: None, keep_snapshots, checkpoints: None };
    run_supervised(inputs, choice, setup, supervision, Resume::default(), emit)
}

/// Trains until the end, or until the supervisor stops the run. `emit` gets every event, a failure to start included.
pub(super) fn run_supervised(
    inputs: &Inputs,
    choice: Choice,
    setup: &Setup,
    supervision: Supervision,
    resume: Resume,
    emit: impl FnMut(Event),
) -> Outcome {
    let mut host = LocalHost::new(supervision, emit, Watchdog::start());
    pollster::block_on(set_up_and_run(inputs, choice, setup, resume, &mut host)).unwrap_or_else(|error| {
        let closing = host.unless_stopped(EventKind::failed(format!("{error:#}")));
        (host.emit)(Event::new(host.finished.map_or(0, |finished| finished.seq), closing.clone()));
        Outcome { closing, weights: None }
    })
}

async fn set_up_and_run(
    inputs: &Inputs,
    mut choice: Choice,
    setup: &Setup,
    resume: Resume,
    host: &mut LocalHost<'_, impl FnMut(Event)>,
) -> Result<Outcome> {
    let began = Instant::now();
    let plan = &inputs.plan;
    let data = inputs.data()?;
    let first_weights = inputs.first_weights()?;
    let mut engine = open_first(plan, &data, &mut choice, setup).await?;
    if let Some(weights) = first_weights {
        engine.reset(&weights).await?;
    }
    host.choice = choice.explain(&engine.device());
    host.hosts = engine.hosts();
    host.energy = engine.energy_meter();
    host.was_interrupted = resume.checkpoint.is_some() || resume.reported.steps > 0 || resume.reported.is_paused;
    host.is_catching_up = resume.reported.steps > 0;
    let setup_seconds = began.elapsed().as_secs_f64();
    let closing = derby_training::run_from(plan, &data, &mut engine, host, setup_seconds, resume).await;
    let closing = host.unless_stopped(closing);
    if let Some(Event { kind: EventKind::Finished(finished), .. }) = &mut host.finished
        && !host.was_interrupted
    {
        let joules = match &mut host.energy {
            Some(meter) => meter.read(),
            None => engine.joules_of_ranks().await,
        };
        // A run can be over before a counter has moved.
        finished.joules = joules.filter(|&joules| joules > 0.0);
    }
    let weights = if host.finished.is_some() { Some(engine.weights().await?) } else { None };
    // Whoever hears of the end may want the card at once.
    drop(engine);
    host.finished.take().map(&mut host.emit);
    Ok(Outcome { closing, weights })
}

/// Opens the first of the candidates that can be opened.
pub(crate) async fn open_first<'a>(
    plan: &'a Plan,
    data: &'a Dataset,
    choice: &mut Choice,
    setup: &Setup,
) -> Result<NativeEngine<'a>, EngineError> {
    loop {
        let device = choice.candidates.remove(0);
        match NativeEngine::open(plan, data, device.clone(), setup).await {
            Err(error) if !choice.candidates.is_empty() => choice.pass_over(&device, &error.to_string()),
            opened => return opened,
        }
    }
}

struct LocalHost<'a, F> {
    supervision: Supervision<'a>,
    emit: F,
    /// Why the run has its device, for the `started` event.
    choice: Option<String>,
    /// The run's machines, for the same event.
    hosts: Vec<HostRecord>,
    energy: Option<EnergyMeter>,
    /// Whether the run has been paused or resumed. An energy counter then tells of more or less than the run.
    was_interrupted: bool,
    /// Whether it still redoes reported steps. A `stop` waits for those, since it keeps the weights.
    is_catching_up: bool,
    /// The closing event. It is held back until the weights are safe, since a device can still fail while it hands them
    /// over.
    finished: Option<Event>,
    watchdog: Option<Watchdog>,
}

impl<'a, F> LocalHost<'a, F> {
    fn new(supervision: Supervision<'a>, emit: F, watchdog: Option<Watchdog>) -> Self {
        Self {
            supervision,
            emit,
            choice: None,
            hosts: Vec::new(),
            energy: None,
            was_interrupted: false,
            is_catching_up: false,
            finished: None,
            watchdog,
        }
    }

    /// Turns a failure after a stop into a cancel. The signal that stops a run also reaches its ranks and their
    /// wrappers, whose end is then no failure.
    fn unless_stopped(&self, kind: EventKind) -> EventKind {
        match kind {
            EventKind::Failed(_) if self.supervision.stop.load(Ordering::Relaxed) => EventKind::cancelled("Stopped."),
            other => other,
        }
    }
}

impl<F: FnMut(Event)> Host for LocalHost<'_, F> {
    fn emit(&mut self, mut event: Event) {
        event.kind = self.unless_stopped(event.kind);
        match &mut event.kind {
            EventKind::Started(started) => {
                started.choice = self.choice.take();
                record::complete(started, std::mem::take(&mut self.hosts));
                self.energy.iter_mut().for_each(EnergyMeter::restart);
            }
            EventKind::Usage(_) => self.energy.iter_mut().for_each(|meter| _ = meter.read()),
            EventKind::Paused => self.was_interrupted = true,
            EventKind::Finished(_) => return self.finished = Some(event),
            EventKind::Cancelled(_) if self.supervision.control.is_stopped() && !self.is_catching_up => {
                return self.finished = Some(event);
            }
            _ => {}
        }
        (self.emit)(event);
    }

    async fn stopped(&mut self) -> bool {
        let Supervision { stop, control, .. } = self.supervision;
        stop.load(Ordering::Relaxed) || control.is_suspended() || control.is_stopped() && !self.is_catching_up
    }

    async fn order(&mut self) -> Order {
        self.is_catching_up = false;
        if self.stopped().await { Order::Stop } else { self.supervision.control.order(false) }
    }

    async fn next_order(&mut self) -> Order {
        self.supervision.control.order(true)
    }

    fn frozen_seconds(&self) -> f64 {
        self.watchdog.as_ref().map_or(0.0, Watchdog::frozen_seconds)
    }

    fn snapshot_period(&self) -> Option<f64> {
        self.supervision.keep_snapshots.map(|_| SNAPSHOT_PERIOD)
    }

    fn store_snapshots(&mut self, snapshots: &mut [Snapshot], weights: Vec<u8>) {
        if let Some(keep) = self.supervision.keep_snapshots {
            keep(snapshots, weights);
        }
    }

    fn amendment(&mut self) -> Option<Amendment> {
        self.supervision.control.amendment().take()
    }

    fn wants_checkpoint(&mut self, occasion: Occasion) -> bool {
        let is_suspended = occasion == Occasion::Stop && self.supervision.control.is_suspended();
        self.supervision.checkpoints.is_some_and(|(schedule, _)| is_suspended || schedule.wants(occasion))
    }

    fn store_checkpoint(&mut self, checkpoint: Checkpoint) {
        if let Some((_, keep)) = self.supervision.checkpoints {
            keep(checkpoint);
        }
    }

    fn store_confusion(&mut self, matrix: &ConfusionMatrix) -> Option<String> {
        let send = self.supervision.send_confusion?;
        let bytes = matrix.to_bytes();
        let digest = blob::digest(&bytes);
        send(bytes).ok().map(|()| digest)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn a_confusion_matrix_is_named_only_if_it_was_sent() {
        static SENT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
        let mut matrix = ConfusionMatrix::new(1000);
        matrix.add(999, 7);
        let store = |send_confusion: Option<BlobSender>| {
            let supervision = Supervision {
                stop: &AtomicBool::new(false),
                control: &RunControl::default(),
                send_confusion,
                keep_snapshots: None,
                checkpoints: None,
            };
            LocalHost::new(supervision, drop, None).store_confusion(&matrix)
        };
        let digest = store(Some(|bytes| io::Write::write_all(&mut *SENT.lock().unwrap(), &bytes)));
        assert_eq!(ConfusionMatrix::from_bytes(&SENT.lock().unwrap()).as_ref(), Ok(&matrix));
        assert_eq!(digest, Some(blob::digest(&SENT.lock().unwrap())));
        assert_eq!(store(Some(|_| Err(io::ErrorKind::BrokenPipe.into()))), None);
        assert_eq!(store(None), None);
    }
}
