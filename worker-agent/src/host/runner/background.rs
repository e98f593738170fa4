//! Any number of runs side by side, for the agent, for a node and for `race`.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use derby_protocol::cue::Cue;
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::wire::{Amendment, Attempt, Control};
use derby_protocol::{Device, Event, EventKind};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::checkpoints::{Resumption, Schedule};
use super::control::Instruction;
use super::job::Job;
use super::report::Report;
use super::reporter::Reporter;
use super::supervisor::Supervisor;
use super::turns::Turns;
use crate::host::engines::Setup;
use crate::host::library::Library;

/// The most controls that wait for a run. More are dropped.
const MOST_CONTROLS: usize = 1024;

/// How long suspended runs may take to write their checkpoints.
pub(crate) const SUSPEND_WITHIN: Duration = Duration::from_secs(15);

/// How a run is to be carried out, beside what its spec says.
#[derive(Clone, Default)]
pub(crate) struct RunOptions {
    /// Whether it starts paused.
    pub is_paused: bool,
    pub keeps_snapshots: bool,
    /// How often its reports bring a checkpoint. One also comes whenever it is paused or suspended.
    /// With this, a crash is reported as an interruption.
    pub checkpoint_every: Option<Duration>,
    pub resumption: Resumption,
}

impl RunOptions {
    /// Makes the run an attempt that an agent has assigned, whose events are numbered from `from`. `path_of` gives the
    /// file of a checkpoint's digest.
    pub(crate) fn for_attempt(self, attempt: Attempt, from: usize, path_of: impl FnOnce(&str) -> PathBuf) -> Self {
        let Attempt { checkpoint_seconds, checkpoint, is_uploaded, mut reported, .. } = attempt;
        reported.next_seq = from;
        let checkpoint_file = checkpoint.as_deref().map(path_of);
        Self {
            checkpoint_every: Some(Duration::try_from_secs_f64(checkpoint_seconds).unwrap_or(Duration::MAX)),
            resumption: Resumption { checkpoint: None, checkpoint_file, reported, is_uploaded },
            ..self
        }
    }
}

/// The parent's hold on one run.
struct RunHandle {
    /// The sender whose drop stops the run.
    _release: oneshot::Sender<()>,
    controls: mpsc::Sender<Instruction>,
}

/// The owner of some runs, which starts, controls and stops them. Their events come out of the receiver that
/// [`Runner::new`] returns.
pub(crate) struct Runner {
    program: PathBuf,
    devices: Vec<Device>,
    setup: Setup,
    pub library: Library,
    reports: mpsc::Sender<Report>,
    /// A released run holds its turn until its process is gone.
    turns: Turns,
    /// The runs that have not been released, by ID.
    handles: HashMap<String, RunHandle>,
    tasks: JoinSet<()>,
    discards_blobs: bool,
    /// Once this is set, each run that takes checkpoints takes one more, and reports an interruption.
    pub is_suspended: watch::Sender<bool>,
}

impl Runner {
    pub(crate) fn new(
        devices: Vec<Device>,
        setup: Setup,
        library: Library,
    ) -> io::Result<(Self, mpsc::Receiver<Report>)> {
        let (reports, receiver) = mpsc::channel(4);
        let runner = Self {
            program: std::env::current_exe()?,
            devices,
            setup,
            library,
            reports,
            turns: Turns::default(),
            handles: HashMap::new(),
            tasks: JoinSet::new(),
            discards_blobs: false,
            is_suspended: watch::Sender::default(),
        };
        Ok((runner, receiver))
    }

    /// Has the runs send no blobs, for a caller that keeps only their events.
    pub(crate) fn discard_blobs(&mut self) {
        self.discards_blobs = true;
    }

    /// Starts a run once its device is free. Unless it is released first, the run's reports end with a closing event.
    pub(crate) fn start(&mut self, run: String, device: &str, spec: Value, options: RunOptions) {
        while self.tasks.try_join_next().is_some() {}
        let device = match Device::select(&self.devices, device) {
            Ok(device) => device,
            Err(error) => {
                let message = format!("On this machine {error}. Choose another.");
                return self.fail_at(run, options.resumption.reported.next_seq, message);
            }
        };
        let turn = self.turns.wait_for(&device);
        let is_half = Experiment::from_job(&spec).is_some_and(|experiment| experiment.topic == Topic::Split);
        // The other half of a split may need the same processor, so a half only waits for the run before it to be gone.
        let turn = async move { Some(turn.await).filter(|_| !is_half) };
        let (release, released) = oneshot::channel();
        let (sender, controls) = mpsc::channel(MOST_CONTROLS);
        self.handles.insert(run.clone(), RunHandle { _release: release, controls: sender.clone() });
        let setup = self.setup.clone();
        let library = self.library.clone();
        let mut reporter = Reporter::new(run, self.reports.clone(), options.resumption.reported.next_seq);
        reporter.controls = Some(sender.clone());
        let job = Job {
            spec,
            device,
            setup,
            library,
            is_paused: options.is_paused,
            keeps_snapshots: options.keeps_snapshots,
            choice: None,
            blobs: Vec::new(),
            large_set: None,
            discards_weights: self.discards_blobs,
            discards_confusions: self.discards_blobs,
            checkpoints: options.checkpoint_every.map(|every| Schedule { every, is_for_user: false }),
            resumption: options.resumption,
            has_checkpoint: false,
        };
        let program = self.program.clone();
        let supervisor = Supervisor { program, job, blobs: Vec::new(), reporter };
        let mut is_suspended = self.is_suspended.subscribe();
        let suspend = async move {
            if options.checkpoint_every.is_some() && is_suspended.wait_for(|&is_set| is_set).await.is_ok() {
                let _ = sender.send(Instruction::Suspend).await;
            }
            std::future::pending().await
        };
        self.tasks.spawn(async {
            tokio::select! {
                () = supervisor.supervise(turn, released, controls) => {}
                () = suspend => {}
            }
        });
    }

    /// Ends a run that cannot go on after so many events.
    pub(crate) fn fail_at(&mut self, run: String, seq: usize, message: String) {
        let reports = self.reports.clone();
        let events = vec![Event::new(seq, EventKind::failed(message))];
        self.tasks.spawn(async move { drop(reports.send(Report { run, events, ..Report::default() }).await) });
    }

    /// Passes a control on to a run.
    pub(crate) fn control(&self, run: &str, control: Control) {
        self.instruct(run, Instruction::Control(control));
    }

    /// Passes an amendment on to a run.
    pub(crate) fn amend(&self, run: &str, amendment: Amendment) {
        self.instruct(run, Instruction::Amend(amendment));
    }

    /// Passes a cue on to a half of a split.
    pub(crate) fn cue(&self, run: &str, cue: Cue) {
        self.instruct(run, Instruction::Cue(cue));
    }

    fn instruct(&self, run: &str, instruction: Instruction) {
        if let Some(handle) = self.handles.get(run) {
            let _ = handle.controls.try_send(instruction);
        }
    }

    /// Stops the run if it is still going, and forgets it.
    pub(crate) fn release(&mut self, run: &str) {
        self.handles.remove(run);
    }

    /// Returns once every process is gone.
    pub(crate) async fn shut_down(mut self) {
        self.handles.clear();
        self.tasks.join_all().await;
    }
}
