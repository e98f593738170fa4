//! What a reducer can ask of the browser. `io` carries it out. An agent is always named by its address.

use derby_protocol::cue::Cue;
use derby_protocol::lab::Experiment;
use derby_protocol::race::RaceFile;
use derby_protocol::resume;
use derby_protocol::wire::{Amendment, Control, Request};
use derby_protocol::{AgentLink, Device, Record};
use derby_spec::Plan;
use derby_studio::Question;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sets::{Collecting, Origin};
use super::storage::{ObjectStore, StorageKey};
use super::tab::Tab;

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Opens a worker for each run, and fetches what they need. An experiment needs no plan's data.
    Prepare {
        race: usize,
        plan: Option<Box<Plan>>,
        runs: Vec<(String, BrowserEngine)>,
    },
    /// Starts a run in the worker that was prepared for it.
    Launch {
        run: String,
        engine: BrowserEngine,
        plan: Box<Plan>,
        experiment: Option<Experiment>,
        /// The digest of the checkpoint to go on from, which the page holds.
        checkpoint: Option<String>,
        /// The events that the page has of the run so far.
        reported: Box<resume::Reported>,
        device: Box<Device>,
    },
    /// Opens a worker that plays a recorded run, and skips to this time on its clock.
    Play {
        run: String,
        url: String,
        from: f64,
    },
    /// Fetches a run's checkpoint from its agent.
    FetchCheckpoint {
        agent: String,
        run: String,
        digest: String,
        step: usize,
    },
    /// Reads what IndexedDB has of the lanes with these first runs, unless another tab says that it has them.
    RestoreLanes {
        lanes: Vec<String>,
        /// Whether the tab that stored them was not closing.
        may_be_open: bool,
    },
    /// Asks a worker to stop, and ends its run if it does not.
    StopWorker {
        run: String,
    },
    /// Pauses, steps or resumes a worker's run.
    ControlWorker {
        run: String,
        control: Control,
    },
    /// Changes the learning rates of a worker's run.
    AmendWorker {
        run: String,
        amendment: Amendment,
    },
    /// Tells the worker of this run, which is a half of a split, what to do next.
    CueWorker(String, Cue),
    /// Terminates every worker but those of these runs.
    KeepWorkers(Vec<String>),
    /// Opens a socket to an agent, in place of any earlier one.
    Connect(AgentLink),
    /// Closes the socket to an agent for good.
    Disconnect(String),
    /// Sends an agent a request, which is lost if its socket is down.
    Send(String, Request),
    /// Cancels an agent's run in a few seconds, in case it has not stopped by then.
    CancelLater {
        agent: String,
        run: String,
    },
    /// Sends an agent a blob.
    Upload {
        agent: String,
        digest: String,
    },
    /// Asks the studio a question.
    Ask(Question, Attachment),
    /// Ends the reading of the picked files, whose question then gets a failure for its answer.
    StopReading,
    /// Changes the fragment in the address bar.
    SetFragment(String),
    /// Names the open view in the address bar. As a new entry of the browser's history, it is also scrolled to its top.
    ShowView {
        tab: Tab,
        is_new_entry: bool,
    },
    /// Scrolls to the element with this ID, once it is drawn.
    ScrollTo(&'static str),
    /// Goes to this link, with the browser's identity added to it.
    Navigate(String),
    /// Stores the first of these values that fits.
    StoreText(StorageKey, Vec<String>),
    /// Stores an agent's link and name, and leaves the other agents as any tab has stored them.
    StoreAgent(AgentLink, String),
    /// Removes an agent from the stored ones.
    DeleteAgent(String),
    /// Adds a race to the history under this ID, or adds to what is there.
    StoreRace(String, Box<RaceFile>),
    /// Stores a data set's record, which is JSON, with its pack, which was made last.
    StoreSet {
        digest: String,
        record: String,
    },
    /// Says where all the sets are that agents and the site offer.
    Locate(Vec<Origin>),
    Collect(Collecting),
    /// Sets one field of a race's or a set's record, if that is still there.
    UpdateRecord {
        store: ObjectStore,
        key: String,
        field: &'static str,
        value: Value,
    },
    /// Deletes all of these records, or none.
    DeleteRecords(Vec<(ObjectStore, String)>),
    /// Reads the race with this ID from the history.
    FetchRace(String, Purpose),
    /// Reads the races with these IDs from the history, and opens them as one.
    MergeRaces(Vec<String>),
    /// Gives the user a report.
    SaveReport(ReportOrder),
    /// Gives the user a text file.
    SaveText {
        name: String,
        text: String,
    },
    /// Gives the user a race file.
    SaveRace {
        name: String,
        race: Box<RaceFile>,
    },
    /// Gives the user a race as a table. `race` is the race's own name, and each lane comes with its name.
    SaveCsv {
        name: String,
        race: String,
        lanes: Vec<(String, Record)>,
    },
    /// Gives the user a picture of the chart with this ID.
    SaveChart(&'static str),
    /// Copies text to the clipboard, and says `done` when that has worked.
    Copy {
        text: String,
        done: String,
    },
    /// Advances the replay in a moment.
    Tick,
    /// Advances the first screen's playback in a moment.
    TickStage,
    /// Keeps the screen on, or lets it sleep again.
    KeepAwake(bool),
}

/// What a report is to be on.
#[derive(Debug, PartialEq)]
pub(crate) struct ReportOrder {
    /// Its extension picks the format.
    pub file_name: String,
    pub title: String,
    pub races: Vec<Reported>,
    pub baseline: Option<Reported>,
}

/// A race for a report.
#[derive(Debug, PartialEq)]
pub(crate) enum Reported {
    Shown(Box<RaceFile>),
    /// The one with this ID in the history.
    Stored(String),
}

/// An engine that runs in a Web Worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BrowserEngine {
    Cpu,
    Gpu,
    Burn,
}

/// The files that go with a question to the studio.
#[derive(Debug, PartialEq)]
pub(crate) enum Attachment {
    None,
    /// A blob from this browser, or else from this agent.
    Blob {
        digest: String,
        agent: Option<String>,
    },
    /// A plan's pack, or its test pieces of MNIST. A synthetic set has no files.
    TestImages(Box<Plan>),
    /// The same, with its training pieces first.
    AllImages(Box<Plan>),
    /// The files that the user last picked for this kind of question.
    Picked,
}

/// Why a race is read from the history or from a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is to be shown, and its spec put into the editor.
    Open,
    /// It is to be laid over the charts, or taken off them again.
    Overlay,
    /// It is to be shown as before a reload: as the overlay of this number, or else as the present race.
    Reload(Option<usize>),
}
