//! What goes into the reducer, and what comes out. An agent is always named by its address.

use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::race::RaceFile;
use derby_protocol::wire::{Control, Reply, Request};
use derby_protocol::{AgentLink, Device, Event, EventKind, Record};
use derby_spec::presets::Preset;
use derby_spec::{Plan, Spec};
use derby_studio::{Answer, Question};
use serde_json::Value;

use super::agent::Cause;
use super::chart::ChartOptions;
use super::draft::Edit;
use super::entry::Entry;
use super::fragment::Link;
use super::history::{HistoryAction, Purpose};
use super::inside::InsideAction;
use super::memory::{KeptAgent, Recalled, Slot};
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
    /// With the text of a spec's file.
    SpecPicked(String),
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
    /// Does what the notice offers.
    TakeBack,
    /// What IndexedDB holds, when the page has loaded and after any tab has changed that.
    Unshelved(Vec<Entry>, Vec<KeptSet>),
    History(HistoryAction),
    Inside(InsideAction),
    Data(DataAction),
    /// The file is with `io`. This is the spec that it was saved with, if it names one.
    WeightsPicked(Option<Box<Spec>>),
    Answered(Question, Result<Answer, String>),
    /// The page is about to close.
    Leave,
    /// With whether the browser took what the page last stored there.
    Stored(Storage, bool),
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

impl Action {
    /// Whether the user makes a new attempt at something, which outdates the last complaint.
    pub(super) fn is_attempt(&self) -> bool {
        matches!(
            self,
            Self::OpenLink(..)
                | Self::ChoosePreset(_)
                | Self::ChooseSubset(_)
                | Self::Edit(_)
                | Self::TypeJson(_)
                | Self::SpecPicked(_)
                | Self::Undo
                | Self::Redo
                | Self::Study(_)
                | Self::Export(_)
                | Self::Data(_)
                | Self::WeightsPicked(_)
                | Self::Inside(InsideAction::SaveWeights)
                | Self::History(HistoryAction::Fetch(..) | HistoryAction::Read(None, ..))
        )
    }
}

/// A place where the browser keeps things for the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Local(Slot),
    Database(Shelf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Export {
    Race,
    Csv,
    /// To the race on the page, or without one to the net in the editor.
    Link,
    /// To the net in the editor.
    NetLink,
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
    /// The stored list of agents, which another tab has changed.
    Listed(Vec<KeptAgent>),
    /// Asks anew for the latest runs.
    ListRuns {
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
    /// Cancels an agent's run in a few seconds, in case it has not stopped by then.
    CancelLater {
        agent: String,
        run: String,
    },
    SetFragment(String),
    /// Scrolls to the element with this ID, once it is drawn.
    Reveal(&'static str),
    /// Goes to this link, with the browser's identity added to it.
    Move(String),
    /// Stores the first of these values that fits.
    Remember(Slot, Vec<String>),
    /// Stores or removes the agent at this address, and leaves the others as any tab has stored them.
    RememberAgent(String, Option<KeptAgent>),
    Upload {
        agent: String,
        digest: String,
    },
    Ask(Question, Attachment),
    /// Adds a race to the history under this ID, or adds to what is there.
    KeepRace(String, Box<RaceFile>),
    /// Sets one field of a stored race's entry or of a stored set, if that is still there.
    Amend {
        shelf: Shelf,
        key: String,
        field: &'static str,
        value: Value,
    },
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
        done: String,
    },
    /// `ReplayTick`, in a moment.
    Tick,
    KeepAwake(bool),
}
