//! A workshop's room: who is in it, what they were sent, their races and their leaderboard.
//!
//! It lives in the hub, and knows no socket and no run but by what `hub::room` tells it.

mod board;
mod door;
mod export;
pub(crate) mod invitation;
mod race;

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use derby_protocol::room::{self, Assignment, Challenge, Desk, Entry, Member};
use derby_protocol::wire::{Reason, Refusal};
use serde::{Deserialize, Serialize};
use tracing::error;

use self::door::Guesses;
use self::invitation::Addresses;
use self::race::Race;
use crate::state::StateDir;

/// A page answers every heartbeat, so one that is silent for this long has closed or gone to sleep.
const AWAY_AFTER: Duration = Duration::from_secs(6);

/// The seconds that a participant's remote run may take, until the teacher says otherwise.
const FIRST_CAP: u32 = 60;

const LONGEST_TEXT: usize = 120;

/// The entries that a participant sees, beside their own.
const PODIUM: usize = 10;

/// `room.json`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    code: String,
    /// The teacher's choice.
    address: Option<String>,
    cap: u32,
    seats: Vec<Seat>,
    assignment: Option<Assignment>,
    /// Oldest first.
    races: Vec<Race>,
    challenge: Challenge,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Seat {
    /// The digest of the client's identity.
    client: String,
    nickname: String,
    hardware: String,
    cap: Option<u32>,
    /// Its results are kept, but are shown nowhere.
    is_removed: bool,
}

/// What others know a client by.
pub(crate) fn member_id(client: &str) -> String {
    format!("{client:.16}")
}

pub(crate) struct Room {
    saved: Saved,
    /// As the disk has it.
    written: String,
    state: StateDir,
    trouble: Option<String>,
    addresses: Addresses,
    guesses: Guesses,
    /// By member.
    heard: HashMap<String, Instant>,
    visitor: Option<IpAddr>,
    /// Of the latest race.
    called: Option<Instant>,
}

impl Room {
    pub(crate) fn open(state: StateDir, addresses: Addresses) -> anyhow::Result<Self> {
        let saved =
            state.room()?.unwrap_or_else(|| Saved { code: door::new_code(), cap: FIRST_CAP, ..Saved::default() });
        let (written, trouble, guesses, heard, visitor, called) = Default::default();
        let mut room = Self { saved, written, state, trouble, addresses, guesses, heard, visitor, called };
        room.save();
        Ok(room)
    }

    /// Writes only what has changed. The class goes on if the disk refuses, and the teacher is told.
    pub(crate) fn save(&mut self) {
        let json = serde_json::to_string(&self.saved).unwrap_or_default();
        if json != self.written {
            let trouble = self.state.set_room(&self.saved).err().map(|error| format!("{error:#}"));
            match &trouble {
                None => self.written = json,
                Some(trouble) if self.trouble.is_none() => error!("{trouble}"),
                Some(_) => {}
            }
            self.trouble = trouble;
        }
    }

    pub(crate) fn hear(&mut self, client: &str) {
        self.heard.insert(member_id(client), Instant::now());
    }

    pub(crate) fn visited(&mut self, visitor: IpAddr) {
        self.visitor = Some(visitor);
    }

    /// The teacher may change networks at any time.
    pub(crate) fn look_around(&mut self) {
        self.addresses.refresh();
    }

    pub(crate) fn choose_address(&mut self, address: String) -> Result<(), Refusal> {
        if self.addresses.all().iter().all(|(known, _)| *known != address) {
            return Err(Refusal::new(Reason::Malformed, "This machine no longer has that address. Choose another."));
        }
        (self.saved.address, self.visitor) = (Some(address), None);
        Ok(())
    }

    pub(crate) fn send(&mut self, mut assignment: Assignment) {
        assignment.number = number_after(self.saved.assignment.as_ref().map(|last| last.number));
        self.saved.assignment = Some(assignment);
    }

    pub(crate) fn describe_hardware(&mut self, client: &str, hardware: &str) -> Result<(), Refusal> {
        self.seat_mut(&member_id(client))?.hardware = tidy(hardware, LONGEST_TEXT);
        Ok(())
    }

    pub(crate) fn remove(&mut self, member: &str) -> Result<(), Refusal> {
        self.seat_mut(member)?.is_removed = true;
        Ok(())
    }

    /// A cap for everyone leaves members' own as they are.
    pub(crate) fn set_cap(&mut self, member: Option<&str>, seconds: u32) -> Result<(), Refusal> {
        let usual = self.saved.cap;
        match member {
            Some(member) => self.seat_mut(member)?.cap = Some(seconds).filter(|&seconds| seconds != usual),
            None => self.saved.cap = seconds,
        }
        Ok(())
    }

    /// `None` for a client who is no participant.
    pub(crate) fn cap_of(&self, client: &str) -> Option<u32> {
        let seat = self.saved.seats.iter().find(|seat| seat.client == client)?;
        Some(if seat.is_removed { 0 } else { seat.cap.unwrap_or(self.saved.cap) })
    }

    /// The teacher's. `runs` counts a client's unfinished ones.
    pub(crate) fn view(&self, runs: impl Fn(&str) -> usize) -> room::Room {
        let member = |seat: &Seat| {
            let mut member = Member::default();
            (member.id, member.nickname, member.hardware) =
                (member_id(&seat.client), seat.nickname.clone(), seat.hardware.clone());
            (member.is_present, member.cap, member.runs) =
                (self.is_present(&member.id), seat.cap.unwrap_or(self.saved.cap), runs(&seat.client));
            member
        };
        let (mut desk, mut view) = (Desk::default(), room::Room::default());
        (desk.code, desk.address) = (self.saved.code.clone(), self.addresses.choose(self.saved.address.as_ref()));
        (desk.addresses, desk.qr) = (self.addresses.all().to_vec(), invitation::qr_rows(&desk));
        (desk.visitor, desk.members) = (self.visitor.map(|ip| ip.to_string()), self.seats().map(member).collect());
        desk.removed = self.saved.seats.iter().filter(|seat| seat.is_removed).map(member).collect();
        desk.has_hidden_race = self.saved.races.last().is_some_and(|race| race.is_hidden);
        (desk.cap, desk.trouble) = (self.saved.cap, self.trouble.clone());
        (view.assignment, view.race) = (self.saved.assignment.clone(), self.race_view());
        (view.challenge, view.board, view.desk) = (self.saved.challenge, self.board(), Some(desk));
        view.unranked = self.unranked(&view.board);
        view
    }

    fn is_present(&self, member: &str) -> bool {
        self.heard.get(member).is_some_and(|heard| heard.elapsed() < AWAY_AFTER)
    }

    fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.saved.seats.iter().filter(|seat| !seat.is_removed)
    }

    fn removed_members(&self) -> HashSet<String> {
        self.saved.seats.iter().filter(|seat| seat.is_removed).map(|seat| member_id(&seat.client)).collect()
    }

    fn seat_mut(&mut self, member: &str) -> Result<&mut Seat, Refusal> {
        let seat = self.saved.seats.iter_mut().find(|seat| member_id(&seat.client) == member && !seat.is_removed);
        seat.ok_or_else(|| Refusal::new(Reason::Forbidden, "That participant is not in the room."))
    }
}

/// A participant's part of the teacher's view, or `None` once they have been removed.
pub(crate) fn seen_by(whole: &room::Room, member: &str) -> Option<room::Room> {
    let mut view = room::Room::default();
    view.me = Some(whole.desk.as_ref()?.members.iter().find(|known| known.id == member)?.clone());
    (view.assignment, view.race, view.challenge) = (whole.assignment.clone(), whole.race.clone(), whole.challenge);
    view.race.iter_mut().for_each(|race| race.standings.retain(|standing| standing.member.as_deref() == Some(member)));
    let shown = whole.board.iter().enumerate().filter(|(place, entry)| *place < PODIUM || entry.member == member);
    view.board = shown.map(|(_, entry)| entry.clone()).collect();
    view.unranked = whole.unranked.iter().filter(|entry| entry.member == member).cloned().collect();
    Some(view)
}

/// From the clock, so that a page which is still open from an earlier room takes it as new.
fn number_after(last: Option<usize>) -> usize {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as usize;
    last.map_or(now, |last| now.max(last + 1))
}

/// Without control characters and those that turn the writing around, and with single spaces.
fn tidy(text: &str, most: usize) -> String {
    let is_unseen = |c: char| matches!(c, '\u{200B}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}');
    let seen = text.replace(is_unseen, "").replace(char::is_control, " ");
    seen.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(most).collect()
}
