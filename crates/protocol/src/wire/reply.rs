//! What an agent sends to its clients and nodes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attempt::Attempt;
use super::blob::BlobPart;
use super::control::{Amendment, Control};
use super::hello::Welcome;
use super::status::{RunSummary, Status};
use crate::cue::Cue;
use crate::refusal::Refusal;
use crate::{Event, OfferedSet, room};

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
        /// A node that takes checkpoints gets this with every run that trains.
        #[doc(hidden)]
        #[serde(default, skip_serializing_if = "Option::is_none")]
        attempt: Option<Box<Attempt>>,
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
    /// Answers a `checkpoint` with the digest by which to `fetch` it, and the steps that it has done. The blob stays
    /// until the run writes another, or ends.
    #[doc(hidden)]
    Checkpoint {
        run: String,
        digest: String,
        step: usize,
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
        Self::Assign {
            run: run.into(),
            device: device.into(),
            spec,
            from,
            paused: false,
            snapshots: false,
            attempt: None,
        }
    }

    pub fn assign_paused(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Self {
        Self::Assign {
            run: run.into(),
            device: device.into(),
            spec,
            from,
            paused: true,
            snapshots: false,
            attempt: None,
        }
    }

    /// Says of an `assign` whether its run is to keep snapshots. Any other message stays as it is.
    #[doc(hidden)]
    pub fn with_snapshots(mut self, is_wanted: bool) -> Self {
        if let Self::Assign { snapshots, .. } = &mut self {
            *snapshots = is_wanted;
        }
        self
    }

    /// Gives an `assign` its attempt. Any other message stays as it is.
    #[doc(hidden)]
    pub fn with_attempt(mut self, given: Option<Attempt>) -> Self {
        if let Self::Assign { attempt, .. } = &mut self {
            *attempt = given.map(Box::new);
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
