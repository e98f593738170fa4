//! What goes into the reducer, and what comes out. An agent is always named by its address.

use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::race::RaceFile;
use derby_protocol::wire::{Control, Reply, Request};
use derby_protocol::{AgentLink, Device, Event, EventKind, Record};
use derby_spec::Plan;
use derby_spec::presets::Preset;
use derby_studio::{Answer, Question};

use super::agent::Cause;
use super::chart::ChartOptions;
use super::draft::Edit;
use super::fragment::Link;
use super::history::{Entry, HistoryAction, Purpose};
use super::inside::InsideAction;
use super::memory::{Recalled, Slot};
use super::offer::{BrowserEngine, WebGpu};
use super::sets::{DataAction, KeptSet};
use super::state::Tab;
use super::study::StudyAction;
use super::workshop::RoomAction;

pub(crate) enum Action {
    /// With what was remembered, when the page has just loaded.
    OpenLink(Box<Link>, Option<Recalled>),
    ChoosePreset(Preset),
    ChooseSubset(Option<(usize, usize)>),
    Edit(Edit),
    TypeJson(String),
    Undo,
    Redo,
    OpenTab(Tab),
    ToggleLane(String),
    ToggleAllAtOnce,
    Plot(ChartOptions),
    Start,
    Measure(Topic),
    Study(StudyAction),
    Room(RoomAction),
    Stop,
    Control(Control),
    Replay,
    ReplayTick,
    RunAgain {
        run: String,
    },
    Export(Export),
    /// Something to tell the user, good or bad; or `None` to stop telling it.
    Tell(Option<Result<String, String>>),
    /// What IndexedDB held when the page loaded.
    Unshelved(Vec<Entry>, Vec<KeptSet>),
    History(HistoryAction),
    Inside(InsideAction),
    Data(DataAction),
    /// The file is with `io`.
    WeightsPicked,
    Answered(Question, Result<Answer, String>),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Export {
    Race,
    Csv,
    Link,
    Script,
    ScriptFile,
    /// With its figure's ID.
    Chart(&'static str),
}

/// The files that go with a question to the studio.
#[derive(Debug, PartialEq)]
pub(crate) enum Attachment {
    None,
    /// From this browser, or else from this agent.
    Blob {
        digest: String,
        agent: Option<String>,
    },
    TestImages(Box<Plan>),
    /// What the user last picked for this kind of question.
    Picked,
}

/// IndexedDB's stores, as in `web/js/shelf.js`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    /// History's entries, as JSON.
    Races,
    /// Their race files.
    Events,
    Sets,
    /// Weights and users' data by digest, and MNIST's pieces by file name.
    Blobs,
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
    /// The fraction sent, of a blob that the agent lacked.
    Uploading {
        agent: String,
        fraction: f64,
    },
    Uploaded {
        agent: String,
        digest: String,
        outcome: Result<(), String>,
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
    /// Opens a worker for each run, and fetches what they need. An experiment needs no plan's data.
    Prepare {
        race: usize,
        plan: Option<Box<Plan>>,
        runs: Vec<(String, BrowserEngine)>,
    },
    Launch {
        run: String,
        engine: BrowserEngine,
        plan: Box<Plan>,
        experiment: Option<Experiment>,
        device: Device,
    },
    /// Opens a worker that plays a recorded run.
    Play {
        run: String,
        url: String,
    },
    StopWorker {
        run: String,
    },
    ControlWorker {
        run: String,
        control: Control,
    },
    /// Terminates every worker but those of these runs.
    KeepWorkers(Vec<String>),
    Connect(AgentLink),
    Disconnect(String),
    Send(String, Request),
    SetFragment(String),
    /// Goes to this link, with the browser's identity added to it.
    Move(String),
    /// Stores the first of these values that fits.
    Remember(Slot, Vec<String>),
    Upload {
        agent: String,
        digest: String,
    },
    Ask(Question, Attachment),
    KeepRace(Entry, Box<RaceFile>),
    KeepEntry(Entry),
    /// With the pack of the studio's latest answer.
    KeepSet(KeptSet),
    Discard(Vec<(Shelf, String)>),
    FetchRace(String, Purpose),
    SaveText {
        name: String,
        text: String,
    },
    SaveRace {
        name: String,
        race: Box<RaceFile>,
    },
    /// With the race's own name, and its lanes'.
    SaveCsv {
        name: String,
        race: String,
        lanes: Vec<(String, Record)>,
    },
    SaveChart(&'static str),
    /// With what to say when it has worked.
    Copy {
        text: String,
        done: &'static str,
    },
    /// `ReplayTick`, in a moment.
    Tick,
    KeepAwake(bool),
}
