//! The room as its teacher and each participant see it.

use derby_protocol::room::{self, Desk, Member, Revealed};

use super::invitation;
use super::saved::{Participant, member_id};
use super::state::Room;

/// The entries that a participant sees, beside their own.
const PODIUM: usize = 10;

impl Room {
    /// Returns the teacher's view. `runs` counts a client's unfinished runs.
    pub(crate) fn view(&self, runs: impl Fn(&str) -> usize) -> room::Room {
        let member = |participant: &Participant| {
            let mut member = Member::default();
            member.id = member_id(&participant.client);
            member.nickname = participant.nickname.clone();
            member.hardware = participant.hardware.clone();
            member.is_present = self.is_present(&member.id);
            member.cap = participant.cap.unwrap_or(self.saved.cap);
            member.runs = runs(&participant.client);
            member.stage = self.stage_of(participant);
            member
        };
        let mut desk = Desk::default();
        let mut view = room::Room::default();
        desk.code = self.saved.code.clone();
        desk.address = self.addresses.choose(self.saved.address.as_ref());
        desk.addresses = self.addresses.all().to_vec();
        desk.qr = invitation::qr_rows(&desk);
        desk.visitor = self.visitor.map(|ip| ip.to_string());
        desk.members = self.participants().map(member).collect();
        desk.removed =
            self.saved.participants.iter().filter(|participant| participant.is_removed).map(member).collect();
        desk.has_hidden_race = self.saved.races.last().is_some_and(|race| race.is_hidden);
        desk.cap = self.saved.cap;
        desk.trouble = self.trouble.clone();
        let polls = self.saved.polls.iter().map(|poll| self.tally(poll, Revealed::Nothing));
        desk.finished = polls.map(|poll| (poll.lesson, poll.finished)).collect();
        view.poll = self.poll_view();
        view.assignment = self.saved.assignment.clone();
        view.race = self.race_view();
        view.challenge = self.saved.challenge;
        view.board = self.board();
        view.desk = Some(desk);
        view.unranked = self.unranked(&view.board);
        view
    }
}

/// Returns a participant's part of the teacher's view, or `None` once they have been removed.
pub(crate) fn seen_by(whole: &room::Room, member: &str) -> Option<room::Room> {
    let mut view = room::Room::default();
    view.me = Some(whole.desk.as_ref()?.members.iter().find(|known| known.id == member)?.clone());
    view.assignment = whole.assignment.clone();
    view.poll = whole.poll.clone().filter(|poll| poll.revealed != Revealed::Nothing);
    view.race = whole.race.clone();
    view.challenge = whole.challenge;
    view.race.iter_mut().for_each(|race| race.standings.retain(|standing| standing.member.as_deref() == Some(member)));
    let shown = whole.board.iter().enumerate().filter(|(place, entry)| *place < PODIUM || entry.member == member);
    view.board = shown.map(|(_, entry)| entry.clone()).collect();
    view.unranked = whole.unranked.iter().filter(|entry| entry.member == member).cloned().collect();
    Some(view)
}
