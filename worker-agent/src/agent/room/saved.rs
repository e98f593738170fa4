//! What a room keeps in `room.json`.

use std::collections::{BTreeMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use derby_protocol::room::{Assignment, Challenge, Entry, Revealed, Stage, Standing};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lane_state::has_finished;

/// The whole of a room's file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) code: String,
    /// The teacher's choice.
    pub(super) address: Option<String>,
    pub(super) cap: u32,
    #[serde(rename = "seats")]
    pub(super) participants: Vec<Participant>,
    pub(super) assignment: Option<Assignment>,
    /// The races, oldest first.
    pub(super) races: Vec<Race>,
    pub(super) challenge: Challenge,
    pub(super) entries: Vec<Entry>,
    /// The polls, in the order in which their lessons were first sent. A room before version 3 has none.
    #[serde(default)]
    pub(super) polls: Vec<Poll>,
}

/// A lesson's question as it was sent, and what the class has made of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Poll {
    /// The lesson's ID.
    pub(super) lesson: String,
    pub(super) title: String,
    pub(super) question: String,
    pub(super) choices: Vec<String>,
    pub(super) revealed: Revealed,
    /// The votes, by their members' IDs.
    pub(super) votes: BTreeMap<String, Vote>,
}

/// One member's guess. Choices are given by their places in the poll.
#[derive(Serialize, Deserialize)]
pub(super) struct Vote {
    pub(super) guess: usize,
    pub(super) stage: Stage,
    /// The choices that were right on the member's device.
    pub(super) right: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Participant {
    /// The digest of the client's identity.
    pub(super) client: String,
    pub(super) nickname: String,
    pub(super) hardware: String,
    pub(super) cap: Option<u32>,
    /// Whether the teacher has removed the participant. Their results are kept, but are shown nowhere.
    pub(super) is_removed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Race {
    pub(super) number: usize,
    pub(super) spec: Value,
    pub(super) total_steps: usize,
    pub(super) is_stopped: bool,
    /// The teacher has put it away.
    #[serde(default)]
    pub(super) is_hidden: bool,
    /// The agent's, which are the first of `standings`.
    pub(super) runs: Vec<String>,
    pub(super) standings: Vec<Standing>,
}

impl Race {
    pub(super) fn rename(&mut self, member: &str, nickname: &str) {
        let own = self.standings.iter_mut().filter(|standing| standing.member.as_deref() == Some(member));
        own.for_each(|standing| standing.name = nickname.into());
    }

    /// Returns the lanes in order: those that finished by their time, then the others by how far they are. Only a lane
    /// that can still count has a rank.
    pub(super) fn ranked(&self, removed: &HashSet<String>) -> Vec<Standing> {
        let counts = |lane: &Standing| !lane.slept && lane.steps > 0 && (has_finished(lane) || !lane.has_ended());
        let key = |lane: &Standing| (counts(lane), has_finished(lane), lane.steps);
        let mut ranked = self.standings.clone();
        ranked.retain(|lane| lane.member.as_ref().is_none_or(|member| !removed.contains(member)));
        ranked.sort_by(|a, b| key(b).cmp(&key(a)).then(a.seconds().total_cmp(&b.seconds())));
        ranked.iter_mut().zip(1..).for_each(|(lane, rank)| lane.rank = counts(lane).then_some(rank));
        ranked
    }
}

/// Returns the ID by which others know a client.
pub(crate) fn member_id(client: &str) -> String {
    format!("{client:.16}")
}

/// Returns the next number of a race or an assignment. It comes from the clock, so that a page which is still open from
/// an earlier room takes it as new.
pub(super) fn number_after(last: Option<usize>) -> usize {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as usize;
    last.map_or(now, |last| now.max(last + 1))
}
