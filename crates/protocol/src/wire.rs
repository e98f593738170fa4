//! The JSON messages on an agent's WebSocket at `/ws`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cue::Cue;
use crate::lab::Experiment;
pub use crate::refusal::{Reason, Refusal};
use crate::{Device, Event, OfferedSet, room};

/// This is the protocol's version. It rises only when an old client could no longer talk to a new agent.
pub const VERSION: u32 = 1;

/// An agent sends something at least this often, so that a client can tell a dead link from a quiet one.
pub const HEARTBEAT_SECONDS: u64 = 1;

/// A client, or a node that has joined an agent, sends these messages to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    Hello(Hello),
    /// Queues a run under an ID that the client chose. Sending it again starts nothing.
    #[non_exhaustive]
    Submit {
        run: String,
        device: String,
        spec: Value,
        /// The run is to keep snapshots of its weights. An older agent ignores this.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        snapshots: bool,
    },
    /// Queues an experiment of the device lab, which is a run in all but that `list` leaves it out.
    #[non_exhaustive]
    Measure {
        run: String,
        device: String,
        experiment: Experiment,
    },
    /// Gives an order to a workshop's room.
    Room(room::Order),
    /// Asks for a run's events, from `seq` `from` to the closing one.
    #[non_exhaustive]
    Subscribe {
        run: String,
        #[serde(default)]
        from: usize,
    },
    #[non_exhaustive]
    Cancel {
        run: String,
    },
    /// Pauses a run, resumes it, has it take one step, or stops it.
    #[non_exhaustive]
    Control {
        run: String,
        order: Control,
    },
    /// Changes the learning rates of a run's remaining steps.
    #[doc(hidden)]
    Amend {
        run: String,
        #[serde(flatten)]
        amendment: Amendment,
    },
    /// Tells one half of a split what to do next. Any other run ignores it.
    #[doc(hidden)]
    Cue {
        run: String,
        cue: Cue,
    },
    /// Deletes a run that has ended.
    #[non_exhaustive]
    Remove {
        run: String,
    },
    /// Asks for a page of runs, newest first: those submitted before the run `before`.
    #[non_exhaustive]
    List {
        before: Option<String>,
    },
    /// Asks for one run, as a page of its own.
    #[non_exhaustive]
    Describe {
        run: String,
    },
    /// Asks for one part of a blob.
    #[non_exhaustive]
    Fetch {
        digest: String,
        #[serde(default)]
        part: usize,
    },
    /// A node reports a run's next events, which it numbers from 0.
    #[non_exhaustive]
    Report {
        run: String,
        events: Vec<Event>,
    },
    /// Carries part of a blob. A client sends what a spec needs, and a node what its next events will name.
    Upload(BlobPart),
    /// A node that is about to exit takes its devices off offer.
    Retire,
    Heartbeat,
    /// Asks for the library's sets, now and whenever they change. A guest gets only the shared ones.
    #[doc(hidden)]
    Sets,
    /// The owner shares a set of the library with guests and a workshop, or stops sharing it.
    #[doc(hidden)]
    Share {
        name: String,
        shared: bool,
    },
    #[serde(other)]
    Unknown,
}

impl Request {
    pub fn submit(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec, snapshots: false }
    }

    /// Makes a `submit` for a run that keeps snapshots of its weights.
    #[doc(hidden)]
    pub fn submit_with_snapshots(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec, snapshots: true }
    }

    pub fn measure(run: impl Into<String>, device: impl Into<String>, experiment: Experiment) -> Self {
        Self::Measure { run: run.into(), device: device.into(), experiment }
    }

    pub fn subscribe(run: impl Into<String>, from: usize) -> Self {
        Self::Subscribe { run: run.into(), from }
    }

    pub fn cancel(run: impl Into<String>) -> Self {
        Self::Cancel { run: run.into() }
    }

    pub fn control(run: impl Into<String>, order: Control) -> Self {
        Self::Control { run: run.into(), order }
    }

    pub fn remove(run: impl Into<String>) -> Self {
        Self::Remove { run: run.into() }
    }

    pub fn list(before: Option<String>) -> Self {
        Self::List { before }
    }

    pub fn describe(run: impl Into<String>) -> Self {
        Self::Describe { run: run.into() }
    }

    pub fn fetch(digest: impl Into<String>, part: usize) -> Self {
        Self::Fetch { digest: digest.into(), part }
    }

    pub fn report(run: impl Into<String>, events: Vec<Event>) -> Self {
        Self::Report { run: run.into(), events }
    }
}

/// Tells a run that has not ended how to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Control {
    Pause,
    Resume,
    /// Takes one step, and pauses.
    Step,
    /// Ends the run as `cancelled` after the steps at hand, and keeps its weights. `cancel` does not wait for them.
    Stop,
}

/// Changes the `rate_changes` of a run's spec. A run that takes it says so with the event `amended`.
///
/// A run ignores an amendment that would change the rate of a step that it has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Amendment {
    /// This counts from 1. A run ignores one that is not above its last, so sending it again does no harm.
    pub revision: usize,
    /// This list takes the place of the spec's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_changes: Option<Value>,
    /// The run then adds a change to this rate, at whatever step it has reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lr: Option<f64>,
}

/// Opens a conversation. It is a client's first message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hello {
    pub version: u32,
    #[serde(default)]
    pub token: String,
    /// This is a lasting identity that the client chose, and keeps secret: it is what owns the client's runs.
    #[serde(default)]
    pub client: String,
    /// A participant gives this in the first hello to a workshop, whose join code is the `token`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nickname: Option<String>,
    /// This makes the client a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
}

impl Hello {
    /// Makes the hello of a client of this version.
    pub fn new(token: impl Into<String>, client: impl Into<String>) -> Self {
        Self { version: VERSION, token: token.into(), client: client.into(), nickname: None, join: None }
    }
}

/// Says what a node offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Join {
    pub name: String,
    pub devices: Vec<Device>,
    /// The node holds these runs from an earlier connection.
    pub runs: Vec<String>,
    /// This is the newest version of the spec that the node reads. A node that does not say reads version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_version: Option<u32>,
    /// The node takes the message `amend`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_amend: bool,
}

/// An agent sends these messages to its clients and nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "the large one is by far the commonest")]
pub enum Reply {
    Welcome(Welcome),
    /// The status is sent whenever it changes.
    Status(Status),
    /// A `submit`, `cancel`, `control`, `amend` or `remove` has been carried out and stored.
    #[non_exhaustive]
    Accepted {
        run: String,
    },
    #[non_exhaustive]
    Event {
        run: String,
        event: Event,
    },
    /// Holds a page of runs. An empty page is the last.
    #[non_exhaustive]
    Runs {
        runs: Vec<RunSummary>,
    },
    Blob(BlobPart),
    /// A part of an `upload` has arrived. After the last, the blob is stored.
    #[non_exhaustive]
    Received {
        digest: String,
        part: usize,
        /// The agent has the parts before this one from an earlier upload, so the client may skip them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        next: Option<usize>,
    },
    /// A workshop's teacher and participants get this after the welcome and whenever it changes.
    Room(Box<room::Room>),
    RoomAnswer(room::Answer),
    Refused(Refusal),
    Heartbeat,
    /// Tells a node to start this run unless it holds it already, and report its events from `from` on.
    #[non_exhaustive]
    Assign {
        run: String,
        device: String,
        spec: Value,
        from: usize,
        /// The run takes no step before a `control` says so.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        paused: bool,
        /// The run is to keep snapshots of its weights.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        snapshots: bool,
    },
    /// Passes a client's `control` on to a node.
    #[non_exhaustive]
    Control {
        run: String,
        order: Control,
    },
    /// Passes a client's `amend` on to a node.
    #[doc(hidden)]
    Amend {
        run: String,
        #[serde(flatten)]
        amendment: Amendment,
    },
    /// Passes a client's `cue` on to a node.
    #[doc(hidden)]
    Cue {
        run: String,
        cue: Cue,
    },
    /// Tells a node to stop this run if it is still going, and forget it.
    #[non_exhaustive]
    Release {
        run: String,
    },
    /// Lists the library's sets that this client may have.
    #[doc(hidden)]
    Sets {
        sets: Vec<OfferedSet>,
    },
    #[serde(other)]
    Unknown,
}

impl Reply {
    pub fn accepted(run: impl Into<String>) -> Self {
        Self::Accepted { run: run.into() }
    }

    pub fn runs(runs: Vec<RunSummary>) -> Self {
        Self::Runs { runs }
    }

    pub fn assign(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Self {
        Self::Assign { run: run.into(), device: device.into(), spec, from, paused: false, snapshots: false }
    }

    pub fn assign_paused(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Self {
        Self::Assign { run: run.into(), device: device.into(), spec, from, paused: true, snapshots: false }
    }

    /// Says of an `assign` whether its run is to keep snapshots. Any other message stays as it is.
    #[doc(hidden)]
    pub fn with_snapshots(mut self, is_wanted: bool) -> Self {
        if let Self::Assign { snapshots, .. } = &mut self {
            *snapshots = is_wanted;
        }
        self
    }

    pub fn received(digest: impl Into<String>, part: usize) -> Self {
        Self::Received { digest: digest.into(), part, next: None }
    }

    /// Makes a `received` for an agent that lacks the parts from `next` on.
    #[doc(hidden)]
    pub fn received_before(digest: impl Into<String>, part: usize, next: usize) -> Self {
        Self::Received { digest: digest.into(), part, next: (next > part + 1).then_some(next) }
    }

    pub fn control(run: impl Into<String>, order: Control) -> Self {
        Self::Control { run: run.into(), order }
    }

    pub fn release(run: impl Into<String>) -> Self {
        Self::Release { run: run.into() }
    }
}

/// Says what a client may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The owner may list, cancel and remove every run.
    Owner,
    Node,
    /// A participant is a guest who has a place in a workshop.
    Participant,
    /// A guest may list, cancel and remove only its own runs. A role from a newer version reads as this one.
    #[default]
    #[serde(other)]
    Guest,
}

/// Answers a hello that the agent accepts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Welcome {
    pub version: u32,
    pub role: Role,
    /// This is the name of the agent's machine.
    pub name: String,
    /// This is the `host` of the agent's own devices.
    pub host: String,
    /// The connection comes from the agent's own machine, so the two may share a processor.
    pub same_machine: bool,
    /// The agent takes the order [`Control::Stop`].
    pub takes_stop: bool,
    /// The agent takes the request `sets`.
    #[doc(hidden)]
    pub lists_sets: bool,
    /// The agent takes the request `amend`.
    pub takes_amend: bool,
    /// This is the newest version of the spec that the agent reads. An agent that does not say reads version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_version: Option<u32>,
    #[serde(flatten)]
    pub status: Status,
}

/// Lists an agent's devices, and how busy they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The agent's own devices come first, then those of the nodes that have joined it.
    pub devices: Vec<Device>,
    /// There is one queue for each of `devices`.
    pub queues: Vec<Queue>,
    /// This is the load average of the agent's machine over a minute, for each core, if the system has one.
    pub load: Option<f64>,
}

/// Says whether a device has a run, and how many wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Queue {
    pub busy: bool,
    pub waiting: usize,
    /// The device's node is fetching a data set or first weights from the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetching: Option<Transfer>,
}

/// Says how far a blob has come on its way, in parts of [`BlobPart::BYTES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Transfer {
    pub done: usize,
    pub parts: usize,
}

impl Transfer {
    #[doc(hidden)]
    pub fn new(done: usize, parts: usize) -> Self {
        Self { done, parts }
    }
}

/// Describes a run in a list of runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunSummary {
    pub run: String,
    pub device: String,
    /// This is `queued`, `running`, or the closing event's type.
    pub state: String,
    /// The run is queued or running, and has been told to pause.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// This is in seconds since 1970.
    pub submitted: u64,
    /// This many events are stored so far.
    pub events: usize,
    /// This many steps are done so far.
    pub steps: usize,
    /// This is the accuracy at the latest evaluation.
    pub accuracy: Option<f64>,
    pub spec: Value,
}

impl RunSummary {
    /// Tells whether the run has had its closing event.
    pub fn has_ended(&self) -> bool {
        !matches!(self.state.as_str(), "queued" | "running")
    }
}

/// Carries one part of a blob, which is a file that is named by its digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BlobPart {
    /// This is the SHA-256, in hex, of the whole blob.
    pub digest: String,
    /// Parts count from 0.
    pub part: usize,
    pub parts: usize,
    /// These are the part's bytes in base64.
    pub data: String,
}

impl BlobPart {
    /// Each part but the last has this many bytes.
    pub const BYTES: usize = 256 << 10;

    /// Makes part number `part` of a blob that has `parts` in all.
    pub fn new(digest: &str, part: usize, parts: usize, bytes: &[u8]) -> Self {
        Self { digest: digest.into(), part, parts, data: STANDARD.encode(bytes) }
    }

    /// Decodes the part. It returns `None` unless `data` is base64 of at most [`Self::BYTES`].
    pub fn bytes(&self) -> Option<Vec<u8>> {
        STANDARD.decode(&self.data).ok().filter(|bytes| bytes.len() <= Self::BYTES)
    }
}
