//! Carries out runs on this machine, each in a child process, for the agent, for a node, and for `race` and `train`.

pub(crate) mod child;
mod foreground;
mod reins;
mod supervisor;
mod turns;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use derby_protocol::wire::Control;
use derby_protocol::{Device, Event, EventKind};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use self::child::Job;
pub(crate) use self::foreground::ForegroundRun;
pub(crate) use self::reins::Reins;
use self::supervisor::Supervisor;
pub(crate) use self::turns::Turns;
use crate::engines::Setup;
use crate::state::Library;

/// Orders that wait for a run. More are dropped.
const MOST_CONTROLS: usize = 1024;

/// Some of a run's events, in order and numbered from 0.
pub(crate) struct Report {
    pub run: String,
    pub events: Vec<Event>,
    /// As safetensors, with the `finished` event.
    pub weights: Option<Vec<u8>>,
}

pub(crate) struct Runner {
    program: PathBuf,
    devices: Vec<Device>,
    setup: Setup,
    pub library: Library,
    reports: mpsc::Sender<Report>,
    /// A released run holds its turn until its process is gone.
    turns: Turns,
    /// Dropping one stops its run.
    leashes: HashMap<String, (oneshot::Sender<()>, mpsc::Sender<Control>)>,
    tasks: JoinSet<()>,
}

impl Runner {
    pub(crate) fn new(
        devices: Vec<Device>,
        setup: Setup,
        library: Library,
    ) -> io::Result<(Self, mpsc::Receiver<Report>)> {
        let (reports, receiver) = mpsc::channel(4);
        let (turns, leashes, tasks) = (Turns::default(), HashMap::new(), JoinSet::new());
        Ok((
            Self { program: std::env::current_exe()?, devices, setup, library, reports, turns, leashes, tasks },
            receiver,
        ))
    }

    /// Unless it is released first, the run's reports end with a closing event.
    pub(crate) fn start(&mut self, run: String, device: &str, spec: Value, is_paused: bool) {
        while self.tasks.try_join_next().is_some() {}
        let device = match Device::select(&self.devices, device) {
            Ok(device) => device,
            Err(error) => return self.fail(run, format!("On this machine {error}. Choose another.")),
        };
        let turn = self.turns.wait_for(&device);
        let ((leash, released), (rein, controls)) = (oneshot::channel(), mpsc::channel(MOST_CONTROLS));
        self.leashes.insert(run.clone(), (leash, rein));
        let (setup, library) = (self.setup.clone(), self.library.clone());
        let job = json!(Job {
            spec,
            device,
            setup,
            library,
            is_paused,
            choice: None,
            blobs: Vec::new(),
            discards_weights: false
        })
        .to_string();
        let (program, reports) = (self.program.clone(), self.reports.clone());
        let supervisor = Supervisor { run, program, job, blobs: Vec::new(), reports, seq: 0 };
        self.tasks.spawn(supervisor.see_through(turn, released, controls));
    }

    /// Ends a run that was never started.
    pub(crate) fn fail(&mut self, run: String, message: String) {
        let (reports, events) = (self.reports.clone(), vec![Event::new(0, EventKind::failed(message))]);
        self.tasks.spawn(async move { drop(reports.send(Report { run, events, weights: None }).await) });
    }

    pub(crate) fn control(&self, run: &str, control: Control) {
        if let Some((_, rein)) = self.leashes.get(run) {
            let _ = rein.try_send(control);
        }
    }

    /// Stops the run if it is still going, and forgets it.
    pub(crate) fn release(&mut self, run: &str) {
        self.leashes.remove(run);
    }

    /// Returns once every process is gone.
    pub(crate) async fn shut_down(mut self) {
        self.leashes.clear();
        self.tasks.join_all().await;
    }
}
