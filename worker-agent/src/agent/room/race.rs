//! One spec on every laptop and on the agent's devices. Each lane is timed on its own host, so nobody waits for
//! another.

use std::time::{Duration, Instant};

use derby_protocol::EventKind;
use derby_protocol::room::{RoomRace, Standing};
use derby_protocol::wire::{Reason, Refusal};
use derby_spec::Plan;

use super::lane_state::{LaneState, has_finished};
use super::saved::{Race, member_id, number_after};
use super::state::Room;
use super::text::{LONGEST_TEXT, tidy};

/// A page that hears of a race later than this asks its user first.
const STARTING: Duration = Duration::from_secs(10);

/// The most races that are kept for the export. Older ones are dropped.
const MOST_RACES: usize = 100;

const LANES: [&str; 3] = ["browser/cpu", "browser/gpu", "browser/burn"];

impl Room {
    /// Says whether this race is the one that has just been called and is still starting, as after a double click.
    pub(crate) fn is_repeat(&self, plan: &Plan, lanes: &[(String, Standing)]) -> bool {
        self.saved.races.last().is_some_and(|race| {
            let own_lanes = race.standings.iter().take(race.runs.len()).map(|lane| &lane.lane);
            self.is_starting(race)
                && race.spec == plan.spec().to_value()
                && own_lanes.eq(lanes.iter().map(|(_, lane)| &lane.lane))
                && !race.standings.iter().any(Standing::has_ended)
        })
    }

    /// Shows the latest race, or puts it away.
    pub(crate) fn show_race(&mut self, shown: bool) {
        self.saved.races.last_mut().into_iter().for_each(|race| race.is_hidden = !shown);
    }

    fn is_starting(&self, latest: &Race) -> bool {
        !latest.is_stopped && self.called.is_some_and(|called| called.elapsed() < STARTING)
    }

    /// Starts a race, with the agent's runs in it and their lanes.
    pub(crate) fn call_race(&mut self, plan: &Plan, lanes: Vec<(String, Standing)>) {
        let races = &mut self.saved.races;
        let (runs, standings) = lanes.into_iter().unzip();
        let number = number_after(races.last().map(|last| last.number));
        let spec = plan.spec().to_value();
        // A race that nobody took a step in has no result to keep.
        races.pop_if(|last| {
            last.standings.iter().all(|lane| lane.steps == 0 && LaneState::of(lane) != Some(LaneState::Failed))
        });
        let total_steps = plan.total_steps();
        races.push(Race { number, spec, total_steps, is_stopped: false, is_hidden: false, runs, standings });
        races.drain(..races.len().saturating_sub(MOST_RACES));
        self.called = Some(Instant::now());
    }

    /// Returns the agent's runs in it.
    pub(crate) fn stop_race(&mut self) -> Vec<String> {
        let Some(race) = self.saved.races.last_mut() else { return Vec::new() };
        race.is_stopped = true;
        race.standings.iter_mut().filter(|lane| !lane.has_ended()).for_each(|lane| LaneState::Cancelled.set(lane));
        race.runs.clone()
    }

    /// Says whether one of the agent's runs is a lane of the latest race.
    pub(crate) fn is_racing(&self, run: &str) -> bool {
        self.saved.races.last().is_some_and(|race| race.runs.iter().any(|known| known == run))
    }

    /// Applies an event of one of the agent's runs to its lane in the latest race.
    pub(crate) fn note_event(&mut self, run: &str, event: &EventKind) {
        let Some(race) = self.saved.races.last_mut() else { return };
        if let Some((_, lane)) = race.runs.iter().zip(&mut race.standings).find(|(known, _)| *known == run) {
            lane.apply(event);
        }
    }

    /// Takes in where a participant's lane stands. A lane's first finish stands. News of an earlier race is ignored.
    pub(crate) fn note_progress(&mut self, client: &str, number: usize, mut lane: Standing) -> Result<(), Refusal> {
        let member = member_id(client);
        lane.name = self.participant_mut(&member)?.nickname.clone();
        lane.member = Some(member);
        lane.hardware = tidy(&lane.hardware, LONGEST_TEXT);
        let Some(race) = self.saved.races.last_mut().filter(|race| race.number == number && !race.is_stopped) else {
            return Ok(());
        };
        let is_sound = LANES.contains(&&*lane.lane)
            && LaneState::of(&lane).is_some_and(|state| state != LaneState::Away)
            && [lane.train_seconds, lane.eval_seconds].iter().all(|seconds| (0.0..1e9).contains(seconds))
            && lane.accuracy.is_none_or(|accuracy| (0.0..=1.0).contains(&accuracy))
            && if has_finished(&lane) { lane.steps == race.total_steps } else { lane.steps <= race.total_steps };
        match race.standings.iter_mut().find(|known| known.member == lane.member && known.lane == lane.lane) {
            _ if !is_sound => return Err(Refusal::new(Reason::Malformed, "No lane of this race can stand like that.")),
            Some(known) if has_finished(known) => {}
            Some(known) => *known = lane,
            None => race.standings.push(lane),
        }
        Ok(())
    }

    pub(super) fn race_view(&self) -> Option<RoomRace> {
        let race = self.saved.races.last().filter(|race| !race.is_hidden)?;
        let mut view = RoomRace::default();
        view.number = race.number;
        view.spec = race.spec.clone();
        view.total_steps = race.total_steps;
        view.standings = race.ranked(&self.removed_members());
        view.is_stopped = race.is_stopped;
        view.is_starting = self.is_starting(race);
        view.lanes = view.standings.len();
        let is_away = |lane: &&mut Standing| lane.member.as_ref().is_some_and(|member| !self.is_present(member));
        view.standings
            .iter_mut()
            .filter(|lane| !lane.has_ended())
            .filter(is_away)
            .for_each(|lane| LaneState::Away.set(lane));
        Some(view)
    }
}
