//! The JSON messages on an agent's WebSocket at `/ws`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Device, Event};

/// Rises only when an old client could no longer talk to a new agent.
pub const VERSION: u32 = 1;

/// An agent sends something at least this often, so that a client can tell a dead link from a quiet one.
pub const HEARTBEAT_SECONDS: u64 = 1;

/// From a client to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// The first message. `client` is a lasting identity that the client chose.
    #[non_exhaustive]
    Hello { version: u32, token: String, client: String },
    /// Starts a run under an ID that the client chose. Sending it again starts nothing.
    #[non_exhaustive]
    Submit { run: String, device: String, spec: Value },
    /// Asks for a run's events, from `seq` `from` to the closing one.
    #[non_exhaustive]
    Subscribe {
        run: String,
        #[serde(default)]
        from: usize,
    },
    #[non_exhaustive]
    Cancel { run: String },
    #[serde(other)]
    Unknown,
}

impl Request {
    pub fn hello(token: impl Into<String>, client: impl Into<String>) -> Self {
        Self::Hello { version: VERSION, token: token.into(), client: client.into() }
    }

    pub fn submit(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec }
    }

    pub fn subscribe(run: impl Into<String>, from: usize) -> Self {
        Self::Subscribe { run: run.into(), from }
    }

    pub fn cancel(run: impl Into<String>) -> Self {
        Self::Cancel { run: run.into() }
    }
}

/// From an agent to a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    Welcome(Welcome),
    #[non_exhaustive]
    Event {
        run: String,
        event: Event,
    },
    Refused(Refusal),
    Heartbeat,
    #[serde(other)]
    Unknown,
}

impl Reply {
    pub fn event(run: impl Into<String>, event: Event) -> Self {
        Self::Event { run: run.into(), event }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Welcome {
    pub version: u32,
    /// `owner` for a client with the agent's token.
    pub role: String,
    pub devices: Vec<Device>,
    /// The connection comes from the agent's own machine, so the two may share a processor.
    pub same_machine: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    pub reason: Reason,
    /// The cause and the cure, for the user.
    pub message: String,
    /// The run that the refused request named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

impl Refusal {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), run: None }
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
    Busy,
    UnknownRun,
    #[serde(other)]
    Unknown,
}
