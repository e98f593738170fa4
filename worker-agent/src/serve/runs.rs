//! The agent's runs. They belong to the agent, not to a socket, and live in its memory.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use derby_protocol::wire::{Reason, Refusal};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use tokio::sync::{Notify, Semaphore, watch};

use super::supervisor::Supervisor;

const MOST_UNFINISHED: usize = 32;

/// Beyond this many, the oldest ended run is forgotten.
const MOST_KEPT: usize = 64;

const LONGEST_ID: usize = 64;

pub(super) struct Run {
    id: String,
    events: watch::Sender<Vec<Event>>,
    pub cancelled: Notify,
}

impl Run {
    /// The one place that assigns `seq` for a run on the agent.
    pub(super) fn record(&self, kind: EventKind) {
        self.events.send_modify(|events| events.push(Event::new(events.len(), kind)));
    }

    pub(super) fn watch(&self) -> watch::Receiver<Vec<Event>> {
        self.events.subscribe()
    }

    fn has_ended(&self) -> bool {
        has_ended(&self.events.borrow())
    }
}

pub(super) fn has_ended(events: &[Event]) -> bool {
    events.last().is_some_and(|event| event.kind.is_closing())
}

pub(super) struct Runs {
    program: PathBuf,
    /// For each piece of hardware, the right to train on it. Runs get it in the order they asked.
    turns: Vec<(String, Arc<Semaphore>)>,
    /// Oldest first.
    runs: Mutex<Vec<Arc<Run>>>,
}

impl Runs {
    /// `program` is this binary, which each run's process is started from.
    pub(super) fn new(program: PathBuf, devices: &[Device]) -> Self {
        let turns = devices.iter().map(|device| (device.hardware.clone(), Arc::new(Semaphore::new(1)))).collect();
        Self { program, turns, runs: Mutex::default() }
    }

    pub(super) fn find(&self, id: &str) -> Result<Arc<Run>, Refusal> {
        self.lock().iter().find(|run| run.id == id).cloned().ok_or_else(|| {
            Refusal::new(
                Reason::UnknownRun,
                "The agent does not know this run; it may have restarted. Start the run again.",
            )
        })
    }

    /// Does nothing if there is a run with this ID already.
    pub(super) fn submit(&self, id: &str, plan: &Plan, device: &Device) -> Result<(), Refusal> {
        if !(1..=LONGEST_ID).contains(&id.len())
            || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(Refusal::new(
                Reason::Malformed,
                format!("Use 1 to {LONGEST_ID} letters, digits, `-` or `_` as a run's ID."),
            ));
        }
        let mut runs = self.lock();
        if runs.iter().any(|run| run.id == id) {
            return Ok(());
        }
        if runs.iter().filter(|run| !run.has_ended()).count() >= MOST_UNFINISHED {
            let message = format!(
                "The agent has {MOST_UNFINISHED} unfinished runs, which is its limit. Wait for one, or cancel one."
            );
            return Err(Refusal::new(Reason::Busy, message));
        }
        if let Some(oldest) = runs.iter().position(|run| run.has_ended()).filter(|_| runs.len() >= MOST_KEPT) {
            runs.remove(oldest);
        }
        let (_, turn) = self
            .turns
            .iter()
            .find(|(hardware, _)| *hardware == device.hardware)
            .expect("the device is one of the agent's");
        let run = Arc::new(Run { id: id.to_owned(), events: watch::Sender::default(), cancelled: Notify::new() });
        runs.push(Arc::clone(&run));
        let (program, device, spec) = (self.program.clone(), device.id.clone(), plan.spec().to_json());
        tokio::spawn(Supervisor { run, program, device, spec }.see_through(Arc::clone(turn)));
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Run>>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
