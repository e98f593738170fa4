//! What the hub holds in memory of a run that has not ended.

use std::time::Instant;

use derby_protocol::EventKind;
use derby_protocol::wire::Amendment;
use tokio::sync::watch;

use super::tail::Tail;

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
    pub(super) keeps_snapshots: bool,
    /// Its owner's latest amendment, which a node gets with each `assign` too.
    pub(super) amendment: Option<Amendment>,
    /// What the run takes of its guest's quota. The owner's runs have none.
    pub(super) usage: Option<Usage>,
}

/// How far an open run has come.
pub(super) enum Phase {
    /// It waits, at the position that its subscribers last heard of.
    Queued(Option<usize>),
    Running {
        first_seq: usize,
        since: Instant,
        node_lost: Option<Instant>,
    },
    /// It is over, but the disk would not take this closing event. It is tried again and again.
    Closing(Box<EventKind>),
}

impl Phase {
    pub(super) fn closing(&self) -> Option<&EventKind> {
        if let Self::Closing(closing) = self { Some(closing) } else { None }
    }
}

impl OpenRun {
    pub(super) fn next_seq(&self) -> usize {
        self.tail.borrow().next_seq()
    }
}

/// What a guest's unfinished run takes.
pub(super) struct Usage {
    pub stored: u64,
    /// The bytes that the run may count on, including those that are stored.
    pub reserved: u64,
}
