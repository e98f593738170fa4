//! The user's place in the room, and what the page has taken up from the teacher.

use derby_protocol::room::{Assignment, Attempt, Order, Poll, Room, RoomRace};
use derby_protocol::wire::Refusal;

use crate::agents::{AgentsState, Connection, RunState};
use crate::race::{Overview, RaceState};

#[derive(Default)]
pub(crate) struct RoomState {
    /// The join code from the link, or as it was last typed.
    pub(super) code: String,
    /// The nickname to join with, until the agent has welcomed it.
    pub nickname: Option<String>,
    /// Why the user is not in the room.
    pub(super) refusal: Option<Refusal>,
    /// The room as the agent last showed it to this user.
    pub(super) view: Option<Room>,
    /// Whether the certificate warning is being explained.
    pub(super) asks_for_gpu: bool,
    /// The order that has no answer yet.
    pub(super) pending_order: Option<Order>,
    /// Whether the page has just moved to https, and goes back unless its socket opens.
    pub(super) is_trying_https: bool,
    /// Whether the user has moved to https, and has yet to be told what GPU that brought.
    pub(super) came_for_gpu: bool,
    /// The number of the assignment that was last taken up.
    pub assignment_number: Option<usize>,
    /// That assignment. It is stored, since the room's link has no number, and numbers start anew in a new room.
    pub assignment: Option<Assignment>,
    /// The number of the room's race that was last heard of.
    pub(super) last_called: Option<usize>,
    /// The room's race that the page has joined.
    pub(super) joined: Option<JoinedRace>,
    /// For each lane of that race, its state and its clock at the last report.
    pub(super) reported: Vec<Option<(RunState, f64)>>,
    /// What the room was last told of the user's lesson, with the number of the assignment at that time.
    pub(super) attempt: Option<(usize, Attempt)>,
}

/// The two numbers by which one race is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct JoinedRace {
    pub in_room: usize,
    pub on_page: usize,
}

impl RoomState {
    pub(crate) fn is_teacher(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.desk.is_some())
    }

    /// Takes the room as the agent now shows it.
    pub(crate) fn show(&mut self, view: Room) {
        self.view = Some(view);
    }

    /// Notes that the socket to the room has closed. Returns whether the page is to go back from https for that.
    pub(crate) fn give_up_https(&mut self) -> bool {
        std::mem::take(&mut self.is_trying_https)
    }

    /// Returns whether the race on the page is the room's.
    pub(crate) fn is_in_race(&self, own: &RaceState) -> bool {
        let both = self.race().zip(own.current.as_ref());
        both.is_some_and(|(room, own)| self.joined == Some(JoinedRace { in_room: room.number, on_page: own.number }))
    }

    /// Returns the class's guesses in the lesson that was sent, as far as the user may see them.
    pub(crate) fn poll(&self) -> Option<&Poll> {
        self.view.as_ref()?.poll.as_ref()
    }

    pub(super) fn race(&self) -> Option<&RoomRace> {
        self.view.as_ref()?.race.as_ref()
    }

    /// Returns whether the user, on a workshop's site, is not in the room yet.
    pub(super) fn is_outside(&self, agents: &AgentsState) -> bool {
        agents.home().is_none_or(|agent| matches!(agent.connection, Connection::Refused(_)) || self.nickname.is_some())
    }

    pub(super) fn can_join_race(&self, races: Overview) -> bool {
        let has_finished = |race: &RoomRace| {
            race.standings.iter().any(|lane| RunState::from_name(&lane.state) == Some(RunState::Finished))
        };
        self.race().is_some_and(|race| !race.is_stopped && !has_finished(race)) && !races.is_racing()
    }
}
