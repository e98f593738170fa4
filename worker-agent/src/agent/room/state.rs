//! The room itself: its members, their limits, and its file.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use derby_protocol::catalogue::Lesson;
use derby_protocol::room::Assignment;
use derby_protocol::wire::{Reason, Refusal};
use tracing::error;

use super::code::{Guesses, new_code};
use super::invitation::Addresses;
use super::saved::{Participant, Saved, member_id, number_after};
use super::text::{LONGEST_TEXT, tidy};
use crate::agent::state_dir::StateDir;
use crate::host::json_file::JsonFile;

/// A page answers every heartbeat, so one that is silent for this long has closed or gone to sleep.
const AWAY_AFTER: Duration = Duration::from_secs(6);

/// The seconds that a participant's remote run may take, until the teacher says otherwise.
const FIRST_CAP: u32 = 60;

/// A workshop's room. Its methods are in the files beside this one, by subject.
pub(crate) struct Room {
    pub(super) saved: Saved,
    /// The JSON that the disk has.
    pub(super) written: String,
    pub(super) file: JsonFile,
    pub(super) trouble: Option<String>,
    pub(super) addresses: Addresses,
    pub(super) guesses: Guesses,
    /// When each member was last heard from.
    pub(super) heard: HashMap<String, Instant>,
    pub(super) visitor: Option<IpAddr>,
    /// When the latest race was called.
    pub(super) called: Option<Instant>,
}

impl Room {
    /// Opens the room in a state folder, or starts an empty one.
    pub(crate) fn open(state: &StateDir, addresses: Addresses, lessons: &[Lesson]) -> anyhow::Result<Self> {
        let file = state.room_file();
        let saved = if file.exists() {
            file.read().context("cannot open the room (--new-room sets it aside)")?
        } else {
            Saved { code: new_code(), cap: FIRST_CAP, ..Saved::default() }
        };
        let mut room = Self {
            saved,
            written: String::new(),
            file,
            trouble: None,
            addresses,
            guesses: Guesses::default(),
            heard: HashMap::new(),
            visitor: None,
            called: None,
        };
        // A room from before version 3 may have been sent a lesson, but has no poll for it.
        room.open_poll(lessons);
        room.save();
        Ok(room)
    }

    /// Writes only what has changed. The class goes on if the disk refuses, and the teacher is told.
    pub(crate) fn save(&mut self) {
        let json = serde_json::to_string(&self.saved).unwrap_or_default();
        if json != self.written {
            let trouble = self.file.replace(&self.saved).err().map(|error| format!("{error:#}"));
            match &trouble {
                None => self.written = json,
                Some(trouble) if self.trouble.is_none() => error!("{trouble}"),
                Some(_) => {}
            }
            self.trouble = trouble;
        }
    }

    /// Notes that a participant is still there.
    pub(crate) fn note_presence(&mut self, client: &str) {
        self.heard.insert(member_id(client), Instant::now());
    }

    /// Notes that another machine has fetched the page, which shows the teacher that the address works.
    pub(crate) fn visited(&mut self, visitor: IpAddr) {
        self.visitor = Some(visitor);
    }

    /// Looks up the machine's addresses again, since the teacher may change networks at any time.
    pub(crate) fn refresh_addresses(&mut self) {
        self.addresses.refresh();
    }

    /// Chooses which of the machine's addresses participants are shown.
    pub(crate) fn choose_address(&mut self, address: String) -> Result<(), Refusal> {
        if self.addresses.all().iter().all(|(known, _)| *known != address) {
            return Err(Refusal::new(Reason::Malformed, "This machine no longer has that address. Choose another."));
        }
        self.saved.address = Some(address);
        self.visitor = None;
        Ok(())
    }

    /// Sends a lesson or a spec to all participants.
    pub(crate) fn send(&mut self, mut assignment: Assignment) {
        assignment.number = number_after(self.saved.assignment.as_ref().map(|last| last.number));
        self.saved.assignment = Some(assignment);
    }

    /// Notes what hardware a participant has.
    pub(crate) fn describe_hardware(&mut self, client: &str, hardware: &str) -> Result<(), Refusal> {
        self.participant_mut(&member_id(client))?.hardware = tidy(hardware, LONGEST_TEXT);
        Ok(())
    }

    /// Removes a participant, in a way that [`Self::restore`] can undo.
    pub(crate) fn remove(&mut self, member: &str) -> Result<(), Refusal> {
        self.participant_mut(member)?.is_removed = true;
        Ok(())
    }

    /// Sets the seconds that a run on the agent may take. A cap for everyone leaves members' own as they are.
    pub(crate) fn set_cap(&mut self, member: Option<&str>, seconds: u32) -> Result<(), Refusal> {
        let usual = self.saved.cap;
        match member {
            Some(member) => self.participant_mut(member)?.cap = Some(seconds).filter(|&seconds| seconds != usual),
            None => self.saved.cap = seconds,
        }
        Ok(())
    }

    /// Returns the seconds that a client's run may take, or `None` for a client who is no participant.
    pub(crate) fn cap_of(&self, client: &str) -> Option<u32> {
        let participant = self.saved.participants.iter().find(|participant| participant.client == client)?;
        Some(if participant.is_removed { 0 } else { participant.cap.unwrap_or(self.saved.cap) })
    }

    pub(super) fn is_present(&self, member: &str) -> bool {
        self.heard.get(member).is_some_and(|heard| heard.elapsed() < AWAY_AFTER)
    }

    pub(super) fn participants(&self) -> impl Iterator<Item = &Participant> {
        self.saved.participants.iter().filter(|participant| !participant.is_removed)
    }

    pub(super) fn removed_members(&self) -> HashSet<String> {
        self.saved
            .participants
            .iter()
            .filter(|participant| participant.is_removed)
            .map(|participant| member_id(&participant.client))
            .collect()
    }

    pub(super) fn participant_mut(&mut self, member: &str) -> Result<&mut Participant, Refusal> {
        let participant = self
            .saved
            .participants
            .iter_mut()
            .find(|participant| member_id(&participant.client) == member && !participant.is_removed);
        participant.ok_or_else(|| Refusal::new(Reason::Forbidden, "That participant is not in the room."))
    }
}
