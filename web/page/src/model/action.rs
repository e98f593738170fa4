//! What goes into the reducer, and what comes out. An agent is always named by its address.

use derby_protocol::wire::{Reply, Request};
use derby_protocol::{AgentLink, Device, Event, EventKind};
use derby_spec::Plan;
use derby_spec::presets::Preset;

use super::agent::Cause;
use super::fragment::Link;
use super::memory::{Recalled, Slot};
use super::offer::{BrowserEngine, WebGpu};
use super::plot::Along;

pub(crate) enum Action {
    /// With what was remembered, when the page has just loaded.
    OpenLink(Box<Link>, Option<Recalled>),
    ChoosePreset(Preset),
    ChooseSubset(usize),
    ToggleLane(String),
    ToggleAllAtOnce,
    PlotAlong(Along),
    Start,
    Stop,
    RunAgain {
        run: String,
    },
    SaveRace,
    /// The page is about to close.
    Leave,
    StorageRefused,
    WebGpuProbed(WebGpu),
    Agent(AgentAction),
    Downloading {
        race: usize,
        fraction: f64,
    },
    /// With the engines that lack a file, and why.
    Downloaded {
        race: usize,
        failures: Vec<(BrowserEngine, String)>,
    },
    WorkerEvent {
        run: String,
        event: Event,
    },
    /// The worker cannot close its own run.
    WorkerEnded {
        run: String,
        closing: EventKind,
    },
}

pub(crate) enum AgentAction {
    /// As the user typed them. Without a name, the agent gets its machine's.
    Add {
        link: String,
        name: String,
    },
    Forget {
        agent: String,
    },
    /// Shows a stored run, with the others of its race.
    OpenRun {
        agent: String,
        run: String,
        again: bool,
    },
    CancelRun {
        agent: String,
        run: String,
    },
    Replied {
        agent: String,
        reply: Box<Reply>,
    },
    Lost {
        agent: String,
    },
    Diagnosed {
        agent: String,
        cause: Cause,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Opens a worker for each run, and fetches what they need.
    Prepare {
        race: usize,
        plan: Box<Plan>,
        runs: Vec<(String, BrowserEngine)>,
    },
    Launch {
        run: String,
        engine: BrowserEngine,
        plan: Box<Plan>,
        device: Device,
    },
    StopWorker {
        run: String,
    },
    /// Terminates every worker but those of these runs.
    KeepWorkers(Vec<String>),
    Connect(AgentLink),
    Disconnect(String),
    Send(String, Request),
    SetFragment(String),
    /// Stores the first of these values that fits.
    Remember(Slot, Vec<String>),
    SaveFile {
        name: String,
        json: String,
    },
    KeepAwake(bool),
}
