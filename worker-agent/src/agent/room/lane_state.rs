//! How far a lane of a room's race has got.

use derby_protocol::room::Standing;

/// A lane's state, which a [`Standing`] carries as a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LaneState {
    Waiting,
    Running,
    /// Its participant's page has gone silent. Only the room says so, and it is never stored.
    Away,
    Finished,
    Diverged,
    Cancelled,
    Failed,
}

impl LaneState {
    const ALL: [Self; 7] =
        [Self::Waiting, Self::Running, Self::Away, Self::Finished, Self::Diverged, Self::Cancelled, Self::Failed];

    /// Reads a lane's state. Returns `None` for a word that is no state.
    pub(super) fn of(lane: &Standing) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == lane.state)
    }

    /// Puts a lane in this state.
    pub(super) fn set(self, lane: &mut Standing) {
        lane.state = self.name().into();
    }

    fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Away => "away",
            Self::Finished => "finished",
            Self::Diverged => "diverged",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }
}

/// Says whether a lane has trained to its end.
pub(super) fn has_finished(lane: &Standing) -> bool {
    LaneState::of(lane) == Some(LaneState::Finished)
}
