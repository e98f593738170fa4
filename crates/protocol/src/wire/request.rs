//! What clients and nodes send to an agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::blob::BlobPart;
use super::control::{Amendment, Control};
use super::hello::Hello;
use crate::cue::Cue;
use crate::lab::Experiment;
use crate::{Event, room};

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
        /// The run is to wait before its first step, for which a `control` could come too late. An older agent
        /// ignores this.
        #[doc(hidden)]
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        paused: bool,
        /// The run is to go on from the checkpoint that has this digest. The welcome must have `takes_checkpoints`.
        #[doc(hidden)]
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checkpoint: Option<String>,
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
    /// Asks for the checkpoint of a run that has been told to pause. The answer, which is `checkpoint` or a refusal
    /// that names the run, comes once the run has written it, and so perhaps after those of later requests.
    #[doc(hidden)]
    Checkpoint {
        run: String,
    },
    /// A node says that the blob which it has just uploaded is a run's checkpoint.
    #[doc(hidden)]
    Checkpointed {
        run: String,
        attempt: String,
    },
    /// A node says that an attempt is over, though its run has not ended. It has reported all that it has.
    #[doc(hidden)]
    Interrupted {
        run: String,
        attempt: String,
        /// This says why the run crashed. There is none if its node was stopped.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        crash: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

impl Request {
    pub fn submit(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec, snapshots: false, paused: false, checkpoint: None }
    }

    /// Makes a `submit` for a run that keeps snapshots of its weights.
    #[doc(hidden)]
    pub fn submit_with_snapshots(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Self {
        Self::Submit { run: run.into(), device: device.into(), spec, snapshots: true, paused: false, checkpoint: None }
    }

    /// Says whether a `submit`'s run is to start paused. Any other message stays as it is.
    #[doc(hidden)]
    pub fn with_paused(mut self, is_paused: bool) -> Self {
        if let Self::Submit { paused, .. } = &mut self {
            *paused = is_paused;
        }
        self
    }

    /// Names the checkpoint from which a `submit`'s run is to go on. Any other message stays as it is.
    #[doc(hidden)]
    pub fn with_checkpoint(mut self, digest: Option<String>) -> Self {
        if let Self::Submit { checkpoint, .. } = &mut self {
            *checkpoint = digest;
        }
        self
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
