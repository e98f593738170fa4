//! The opening of a conversation.

use serde::{Deserialize, Serialize};

use super::status::Status;
use crate::Device;

/// This is the protocol's version. It rises only when an old client could no longer talk to a new agent.
pub const VERSION: u32 = 1;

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
    /// The node writes checkpoints, and takes an `assign` that has an `attempt`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_checkpoints: bool,
    /// These are the IDs of the attempts that the node holds of its `runs`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<String>,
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
    /// The agent takes the order [`Control::Stop`](super::Control::Stop).
    pub takes_stop: bool,
    /// The agent takes the request `sets`.
    #[doc(hidden)]
    pub lists_sets: bool,
    /// The agent takes the request `amend`.
    pub takes_amend: bool,
    /// The agent takes the request `checkpoint`, and a `submit` that names one.
    #[doc(hidden)]
    pub takes_checkpoints: bool,
    /// This is the newest version of the spec that the agent reads. An agent that does not say reads version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_version: Option<u32>,
    #[serde(flatten)]
    pub status: Status,
}
