//! Carries out runs on this machine, each in a child process, for the agent, for a node and for `race`.

pub(crate) mod child;
mod supervisor;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use derby_protocol::{Device, Event};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinSet;

use self::supervisor::Supervisor;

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
    reports: mpsc::Sender<Report>,
    /// For each processor. A released run holds it until its process is gone.
    turns: HashMap<String, Arc<Mutex<()>>>,
    /// Dropping one stops its run.
    leashes: HashMap<String, oneshot::Sender<()>>,
    tasks: JoinSet<()>,
}

impl Runner {
    pub(crate) fn new(devices: Vec<Device>) -> io::Result<(Self, mpsc::Receiver<Report>)> {
        let (reports, receiver) = mpsc::channel(4);
        let (turns, leashes, tasks) = (HashMap::new(), HashMap::new(), JoinSet::new());
        Ok((Self { program: std::env::current_exe()?, devices, reports, turns, leashes, tasks }, receiver))
    }

    /// Unless it is released first, the run's reports end with a closing event.
    pub(crate) fn start(&mut self, run: String, device: String, spec: &Value) {
        let processor = self.devices.iter().find(|known| known.id == device).map(Device::processor);
        let turn = Arc::clone(self.turns.entry(processor.unwrap_or_default()).or_default());
        let (leash, released) = oneshot::channel();
        self.leashes.insert(run.clone(), leash);
        let supervisor = Supervisor {
            run,
            program: self.program.clone(),
            device,
            spec: spec.to_string(),
            reports: self.reports.clone(),
            seq: 0,
        };
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(supervisor.see_through(turn, released));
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
