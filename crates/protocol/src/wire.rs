//! The JSON messages on an agent's WebSocket at `/ws`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lab::Experiment;
use crate::{Device, Event, room};

/// Rises only when an old client could no longer talk to a new agent.
pub const VERSION: u32 = 1;

/// An agent sends something at least this often, so that a client can tell a dead link from a quiet one.
pub const HEARTBEAT_SECONDS: u64 = 1;

/// To an agent, from a client or from a node that has joined it.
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
    },
    /// Queues an experiment of the device lab, which is a run in all but that `list` leaves it out.
    #[non_exhaustive]
    Measure {
        run: String,
        device: String,
        experiment: Experiment,
    },
    /// To a workshop.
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
    /// From a node: a run's next events, numbered from 0 by the node.
    #[non_exhaustive]
    Report {
        run: String,
        events: Vec<Event>,
    },
    /// From a client: part of a blob that a spec needs. From a node: part of the weights of the run that it is about to report as finished.
    Upload(BlobPart),
    /// From a node that is about to exit: its devices are no longer on offer.
    Retire,
    Heartbeat,
    #[serde(other)]
    Unknown,
}

impl Request {
    pub fn submit(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Control {
    Pause,
    Resume,
    /// Pauses too.
    Step,
    /// Ends the run as `cancelled` after the steps at hand, and keeps its weights. `cancel` does not wait for them.
    Stop,
}

/// The first message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hello {
    pub version: u32,
    #[serde(default)]
    pub token: String,
    /// A lasting identity that the client chose, and keeps secret: it is what owns the client's runs.
    #[serde(default)]
    pub client: String,
    /// For a participant's first hello to a workshop, whose join code is the `token`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nickname: Option<String>,
    /// Makes the client a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
}

impl Hello {
    pub fn new(token: impl Into<String>, client: impl Into<String>) -> Self {
        Self { version: VERSION, token: token.into(), client: client.into(), nickname: None, join: None }
    }
}

/// What a node offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Join {
    pub name: String,
    pub devices: Vec<Device>,
    /// The runs that it holds from an earlier connection.
    pub runs: Vec<String>,
}

/// From an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "the large one is by far the commonest")]
pub enum Reply {
    Welcome(Welcome),
    /// Sent whenever it changes.
    Status(Status),
    /// A `submit`, `cancel`, `control` or `remove` has been carried out and stored.
    #[non_exhaustive]
    Accepted {
        run: String,
    },
    #[non_exhaustive]
    Event {
        run: String,
        event: Event,
    },
    /// An empty page is the last.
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
    },
    /// To a workshop's teacher and participants, after the welcome and whenever it changes.
    Room(Box<room::Room>),
    RoomAnswer(room::Answer),
    Refused(Refusal),
    Heartbeat,
    /// To a node: start this run unless it holds it already, and report its events from `from` on.
    #[non_exhaustive]
    Assign {
        run: String,
        device: String,
        spec: Value,
        from: usize,
        /// It takes no step before a `control` says so.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        paused: bool,
    },
    /// To a node: a client's `control`.
    #[non_exhaustive]
    Control {
        run: String,
        order: Control,
    },
    /// To a node: stop this run if it is still going, and forget it.
    #[non_exhaustive]
    Release {
        run: String,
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
        Self::Assign { run: run.into(), device: device.into(), spec, from, paused: false }
    }

    pub fn assign_paused(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Self {
        Self::Assign { run: run.into(), device: device.into(), spec, from, paused: true }
    }

    pub fn received(digest: impl Into<String>, part: usize) -> Self {
        Self::Received { digest: digest.into(), part }
    }

    pub fn control(run: impl Into<String>, order: Control) -> Self {
        Self::Control { run: run.into(), order }
    }

    pub fn release(run: impl Into<String>) -> Self {
        Self::Release { run: run.into() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// May list, cancel and remove every run.
    Owner,
    Node,
    /// A guest who has a place in a workshop.
    Participant,
    /// May do so only with its own. A role from a newer version reads as this one.
    #[default]
    #[serde(other)]
    Guest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Welcome {
    pub version: u32,
    pub role: Role,
    /// The name of the agent's machine.
    pub name: String,
    /// The `host` of the agent's own devices.
    pub host: String,
    /// The connection comes from the agent's own machine, so the two may share a processor.
    pub same_machine: bool,
    /// The agent takes the order [`Control::Stop`].
    pub takes_stop: bool,
    #[serde(flatten)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The agent's own, then those of the nodes that have joined it.
    pub devices: Vec<Device>,
    /// One for each of `devices`.
    pub queues: Vec<Queue>,
    /// The agent's machine's load average over a minute, for each core; `None` where the system has none.
    pub load: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Queue {
    pub busy: bool,
    pub waiting: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunSummary {
    pub run: String,
    pub device: String,
    /// `queued`, `running`, or the closing event's type.
    pub state: String,
    /// It is queued or running, and has been told to pause.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// In seconds since 1970.
    pub submitted: u64,
    /// Stored so far.
    pub events: usize,
    /// Done so far.
    pub steps: usize,
    /// At the latest evaluation.
    pub accuracy: Option<f64>,
    pub spec: Value,
}

impl RunSummary {
    pub fn has_ended(&self) -> bool {
        !matches!(self.state.as_str(), "queued" | "running")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BlobPart {
    /// SHA-256 in hex of the whole blob.
    pub digest: String,
    /// From 0.
    pub part: usize,
    pub parts: usize,
    /// In base64.
    pub data: String,
}

impl BlobPart {
    /// Of each part but the last.
    pub const BYTES: usize = 256 << 10;

    pub fn new(digest: &str, part: usize, parts: usize, bytes: &[u8]) -> Self {
        Self { digest: digest.into(), part, parts, data: STANDARD.encode(bytes) }
    }

    /// `None` unless `data` is base64 of at most [`Self::BYTES`].
    pub fn bytes(&self) -> Option<Vec<u8>> {
        STANDARD.decode(&self.data).ok().filter(|bytes| bytes.len() <= Self::BYTES)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    pub reason: Reason,
    /// The cause and the cure, for the user.
    pub message: String,
    /// The run that the refused request named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The blob to upload before submitting again, or that could not be sent or stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Refusal {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), run: None, digest: None }
    }

    pub fn for_blob(self, digest: impl Into<String>) -> Self {
        Self { digest: Some(digest.into()), ..self }
    }

    pub fn about(self, run: impl Into<String>) -> Self {
        Self { run: Some(run.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    Token,
    Version,
    Malformed,
    Spec,
    Device,
    /// Too large or too long.
    Limit,
    /// Too many for now.
    Busy,
    Forbidden,
    Conflict,
    UnknownRun,
    /// The agent lacks the spec's data set or first weights.
    MissingBlob,
    Storage,
    /// The workshop needs a nickname, or another.
    Nickname,
    #[serde(other)]
    Unknown,
}
