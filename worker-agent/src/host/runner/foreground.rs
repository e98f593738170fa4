//! The one run of `train`. It has a child process like any other, so that its events are closed however it dies.

use std::time::Duration;

use anyhow::Result;
use derby_protocol::wire::Control;
use derby_protocol::{Event, EventKind};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::checkpoints::{Resumption, Schedule};
use super::control::Instruction;
use super::job::Job;
use super::report::Report;
use super::reporter::Reporter;
use super::supervisor::Supervisor;
use crate::host::checkpoint_file::CheckpointFile;
use crate::host::devices::Choice;
use crate::host::engines::Setup;
use crate::host::inputs::{Inputs, LargeSet};

/// How long a run that was stopped may take to end its chunk and release its device. Then it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// Where a run goes on from, and where it keeps its checkpoints.
pub(crate) struct Checkpoints {
    /// The bytes of a checkpoint that fits the run.
    pub resumed: Option<Vec<u8>>,
    pub file: Option<CheckpointFile>,
    pub every: Duration,
}

/// One run in a child process, whose events are read one at a time.
pub(crate) struct ForegroundRun<'a> {
    ranks: usize,
    reports: mpsc::Receiver<Report>,
    /// What is left of the latest report.
    events: std::vec::IntoIter<Event>,
    weights: Option<Vec<u8>>,
    checkpoint_file: Option<&'a mut CheckpointFile>,
    controls: mpsc::Sender<Instruction>,
    /// The sender whose drop kills the process.
    release: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
    /// Its file is deleted when this is dropped.
    _large_set: Option<LargeSet>,
}

impl<'a> ForegroundRun<'a> {
    /// Starts the run's process.
    pub(crate) fn start(
        inputs: Inputs,
        choice: Choice,
        setup: Setup,
        keeps_weights: bool,
        checkpoints: &'a mut Checkpoints,
    ) -> Result<Self> {
        let ranks = setup.launched.as_ref().map_or(1, |launched| launched.ranks);
        let job = Job {
            spec: inputs.plan.spec().to_value(),
            device: choice.candidates[0].clone(),
            setup,
            library: inputs.library,
            is_paused: false,
            keeps_snapshots: false,
            choice: Some(choice),
            blobs: inputs.given.iter().map(|(digest, _)| digest.clone()).collect(),
            large_set: inputs.large_set.as_ref().map(|set| set.path().into()),
            discards_weights: !keeps_weights,
            discards_confusions: true,
            checkpoints: checkpoints.file.as_ref().map(|_| Schedule { every: checkpoints.every, is_for_user: true }),
            resumption: Resumption { checkpoint: checkpoints.resumed.take(), ..Resumption::default() },
            has_checkpoint: false,
        };
        let blobs = inputs.given.into_iter().map(|(_, bytes)| bytes).collect();
        let (sender, reports) = mpsc::channel(1);
        // There is room for the answer to a checkpoint, and for each way of stopping.
        let (controls, received) = mpsc::channel(3);
        let (release, released) = oneshot::channel();
        let program = std::env::current_exe()?;
        let supervisor = Supervisor { program, job, blobs, reporter: Reporter::new(String::new(), sender, 0) };
        let supervisor = tokio::spawn(supervisor.supervise(async {}, released, received));
        Ok(Self {
            ranks,
            reports,
            events: Vec::new().into_iter(),
            weights: None,
            checkpoint_file: checkpoints.file.as_mut(),
            controls,
            release,
            supervisor,
            _large_set: inputs.large_set,
        })
    }

    /// Returns how many of a launcher's ranks take part, or 1 without a launcher.
    pub(crate) fn ranks(&self) -> usize {
        self.ranks
    }

    /// Waits for the next event. The last is a closing one. No event is lost if the future is dropped.
    ///
    /// A checkpoint is written here, so the caller has had the events of all its steps.
    pub(crate) async fn next_event(&mut self) -> Event {
        loop {
            if let Some(event) = self.events.next() {
                return event;
            }
            let Some(report) = self.reports.recv().await else {
                return Event::new(0, EventKind::failed("The run vanished."));
            };
            if let Some((bytes, file)) = report.checkpoint.zip(self.checkpoint_file.as_mut()) {
                file.write(bytes);
                let _ = self.controls.try_send(Instruction::Written);
            }
            self.events = report.events.into_iter();
            self.weights = report.blob;
        }
    }

    /// Waits until the process is gone. Returns the weights, as safetensors, if the run has finished and keeps them.
    pub(crate) async fn finish(self) -> Option<Vec<u8>> {
        drop(self.release);
        let _ = self.supervisor.await;
        self.weights
    }

    /// Asks the run to take a checkpoint and end, once its chunk of steps or its batch of tests is done.
    pub(crate) fn ask_to_stop(&self) {
        let _ = self.controls.try_send(Instruction::Control(Control::Stop));
    }

    /// Ends the run early, and discards its remaining events and checkpoints.
    pub(crate) async fn stop(mut self) {
        self.ask_to_stop();
        let drain = async {
            while let Some(report) = self.reports.recv().await {
                if report.checkpoint.is_some() {
                    let _ = self.controls.try_send(Instruction::Written);
                }
            }
        };
        let _ = timeout(GRACE, drain).await;
        self.finish().await;
    }
}
