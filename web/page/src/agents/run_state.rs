//! How far a run has got.

use derby_protocol::EventKind;

/// The state of a run, whether it is a lane's, in an agent's list, or in a room's race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunState {
    /// The page has not started it yet.
    Waiting,
    /// The page has started it, and has heard nothing of it since.
    Starting,
    /// It is in an agent's queue.
    Queued,
    Running,
    Paused,
    /// Its agent is out of reach.
    Disconnected,
    Finished,
    Diverged,
    Cancelled,
    Failed,
}

impl RunState {
    /// Returns the state in which an event leaves its run, if it is a closing event.
    pub(crate) fn after(event: &EventKind) -> Option<Self> {
        Self::from_name(event.closing_type()?)
    }

    /// Reads the `state` of an agent's message. Returns `None` for one that no lane of the page can be in.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let named_by_agents =
            [Self::Waiting, Self::Queued, Self::Running, Self::Finished, Self::Diverged, Self::Cancelled, Self::Failed];
        named_by_agents.into_iter().find(|state| state.name() == name)
    }

    /// Returns the word that agents' messages and the attribute `data-state` have for it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Starting => "starting",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Disconnected => "disconnected",
            Self::Finished => "finished",
            Self::Diverged => "diverged",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }
}
