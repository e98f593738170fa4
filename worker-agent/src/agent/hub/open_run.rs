//! What the hub holds in memory of a run that has not ended.

use std::time::Instant;

use derby_protocol::EventKind;
use derby_protocol::resume::Reported;
use derby_protocol::wire::{Amendment, Reason, Refusal};
use tokio::sync::{oneshot, watch};

use super::tail::Tail;
use crate::agent::store::StoredCheckpoint;

/// What a client gets that has asked for a run's checkpoint.
pub(super) type CheckpointAnswer = Result<StoredCheckpoint, Refusal>;

/// A run that has no stored closing event.
pub(super) struct OpenRun {
    pub(super) client: String,
    pub(super) device: String,
    pub(super) processor: String,
    /// The run's place in the order in which the open runs came.
    pub(super) arrival: usize,
    pub(super) spec: serde_json::Value,
    pub(super) tail: watch::Sender<Tail>,
    pub(super) phase: Phase,
    /// Whether its owner has paused it. A node hears of that with each `assign`.
    pub(super) is_paused: bool,
    /// Whether it has had the order `stop`, which a node hears of in the same way.
    pub(super) is_stopping: bool,
    pub(super) keeps_snapshots: bool,
    /// Its owner's latest amendment, which a node gets with each `assign` too.
    pub(super) amendment: Option<Amendment>,
    /// What the run takes of its guest's quota. The owner's runs have none.
    pub(super) usage: Option<Usage>,
    /// The sum of its stored events.
    pub(super) reported: Reported,
    /// The ID of its latest attempt. An experiment has none, and neither has a run on a node that takes no checkpoints.
    pub(super) attempt: Option<String>,
    pub(super) checkpoint: Option<StoredCheckpoint>,
    /// Why a later checkpoint than that was not kept.
    pub(super) checkpoint_refusal: Option<Refusal>,
    /// Whether it has its turn, but no process.
    pub(super) is_interrupted: bool,
    /// The cause of each crash since its latest checkpoint.
    pub(super) crashes: Vec<String>,
    /// Whether it goes on from a checkpoint that a client has uploaded.
    pub(super) is_uploaded: bool,
    /// The clients that wait for its checkpoint.
    pub(super) waiting: Vec<oneshot::Sender<CheckpointAnswer>>,
}

/// How far an open run has come.
pub(super) enum Phase {
    /// It waits, at the position that its subscribers last heard of.
    Queued(Option<usize>),
    Running {
        first_seq: usize,
        since: Instant,
        /// Since when no node has been at work on it.
        node_lost: Option<Instant>,
    },
    /// It is over, but the disk would not take this closing event. It is tried again and again.
    Closing(Box<EventKind>),
}

impl Phase {
    pub(super) fn closing(&self) -> Option<&EventKind> {
        if let Self::Closing(closing) = self { Some(closing) } else { None }
    }

    pub(super) fn lost_since(&self) -> Option<Instant> {
        if let Self::Running { node_lost, .. } = self { *node_lost } else { None }
    }
}

impl OpenRun {
    pub(super) fn next_seq(&self) -> usize {
        self.tail.borrow().next_seq()
    }

    /// Says whether it trains a net, unlike an experiment of the lab.
    pub(super) fn is_training(&self) -> bool {
        self.spec.get("experiment").is_none()
    }

    /// Says whether it can go on without the process that it had.
    pub(super) fn is_resumable(&self) -> bool {
        self.attempt.is_some()
    }

    /// Returns its checkpoint, if that has all the steps and amendments that it has reported.
    pub(super) fn current_checkpoint(&self) -> Option<&StoredCheckpoint> {
        let Reported { steps, amended, .. } = &self.reported;
        let has_all = |kept: &&StoredCheckpoint| {
            kept.step >= *steps && amended.iter().all(|amended| amended.spec_digest == kept.spec_digest)
        };
        self.checkpoint.as_ref().filter(has_all)
    }

    /// Answers all who wait for its checkpoint, unless they have yet to wait for the run to come to rest.
    pub(super) fn answer_waiting(&mut self) {
        if !self.waiting.is_empty()
            && let Some(answer) = self.checkpoint_answer()
        {
            self.waiting.drain(..).for_each(|waiting| drop(waiting.send(answer.clone())));
        }
    }

    fn checkpoint_answer(&self) -> Option<CheckpointAnswer> {
        let is_running = matches!(self.phase, Phase::Running { .. });
        let is_away = self.phase.lost_since().is_some();
        let is_at_rest = !is_running || is_away || self.reported.is_paused;
        let (reason, message) = match (self.current_checkpoint(), &self.checkpoint_refusal) {
            _ if !self.is_paused => (Reason::Conflict, "The run is not paused. Pause it first.".into()),
            (Some(kept), _) if is_at_rest => return Some(Ok(kept.clone())),
            _ if !is_running => (
                Reason::Conflict,
                "The run has not started, so it has no checkpoint. Start it elsewhere instead.".into(),
            ),
            _ if is_away => (Reason::Busy, "The run's node is out of reach. Try again once it has joined.".into()),
            _ if self.attempt.is_none() => {
                (Reason::Version, "The run's node writes no checkpoints. Upgrade Digit Derby on that node.".into())
            }
            (_, Some(refusal)) if is_at_rest => (refusal.reason, format!("{refusal} Then take a step, and try again.")),
            _ => return None,
        };
        Some(Err(Refusal::new(reason, message)))
    }
}

/// What a guest's unfinished run takes.
pub(super) struct Usage {
    pub stored: u64,
    /// The bytes that the run may count on, including those that are stored.
    pub reserved: u64,
}
