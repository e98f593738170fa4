//! Moves a paused lane to another device.
//!
//! The page gets a checkpoint of the lane's run, and starts a paused run from it on the other device. Only when that
//! has started does it take the lane's place, and the first run is cancelled. So a move that fails loses nothing.

use derby_protocol::EventKind;
use derby_protocol::wire::{Control, Request};

use super::lane::{Lane, Launch};
use super::model::Race;
use super::moving::Move;
use super::offer::Offer;
use super::overview::Overview;
use super::placement::{Place, Placement};
use super::scheduler::{Scheduler, cancel};
use crate::agents::{AgentsState, RunState};
use crate::shell::{Effect, Shell};

impl Overview<'_> {
    /// Lists the lanes to whose devices this one can move now.
    pub(crate) fn destinations(self, lane: &Lane) -> Vec<Offer> {
        let takes_checkpoints = |placement: &Placement| match &placement.place {
            Place::Browser(_) => true,
            Place::Agent(address) => self.agents.find(address).is_some_and(|agent| agent.welcome.takes_checkpoints),
            Place::Recording(_) => false,
        };
        let is_free = |race: &Race| {
            let is_comparison = [Some(Race::IN_A_SERIES), Some(Race::IN_THE_ROOM)].contains(&race.rate_lock);
            let is_busy = race.moving.is_some() || race.download.is_some() || race.amendments.pending_rate().is_some();
            !is_comparison && !is_busy && !race.stopping && race.replay.is_none()
        };
        let can_move = lane.state() == RunState::Paused
            && lane.is_at_work()
            && !lane.record.losses.is_empty()
            && lane.placement.as_ref().is_some_and(takes_checkpoints)
            && self.race.current.as_ref().is_some_and(is_free)
            && self.race.upcoming.is_empty()
            && !self.race.are_lanes_locked;
        let mut offers = if can_move { self.offers() } else { Vec::new() };
        offers.retain(|offer| offer.lane != lane.site() && offer.placement.as_ref().is_ok_and(takes_checkpoints));
        offers
    }
}

/// Begins to move the lane that has this run to the device of the lane that is named `to`.
pub(super) fn begin(races: &mut Scheduler, run: &str, to: &str, effects: &mut Vec<Effect>) {
    let suffix = races.race.fresh_suffix();
    let overview = races.overview();
    let Some(lane) = overview.lanes().find(|lane| lane.run == run) else { return };
    let Some(offer) = overview.destinations(lane).into_iter().find(|offer| offer.lane == to) else { return };
    let target = successor(lane, offer.lane, &suffix, offer.placement.ok());
    let Some(race) = &mut races.race.current else { return };
    let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == run) else { return };
    // Another page may have paused it. It stays so until someone presses Resume here.
    lane.starts_paused = true;
    // A worker takes a checkpoint whenever it stands still, and an agent only when it is asked.
    if let Some(agent) = lane.agent() {
        effects.push(Effect::Send(agent.into(), Request::Checkpoint { run: run.into() }));
        lane.checkpoint_requests += 1;
        lane.checkpoint = None;
    }
    if let Some(engine) = target.engine() {
        race.prepare(vec![(target.run.clone(), engine)], effects);
    }
    race.moving = Some(Move { source: run.into(), target, is_released: false, is_return: false });
}

/// Makes the run that is to go on from a lane's checkpoint. Its ID differs only after the last `-`, as a race's do.
fn successor(lane: &Lane, name: String, suffix: &str, placement: Option<Placement>) -> Lane {
    let mut target = Lane::new(name, lane.index, format!("{}m{suffix}", lane.first_run()), placement);
    target.own.spec.clone_from(&lane.own.spec);
    target.starts_paused = true;
    target
}

/// Returns the move that waits for the checkpoint of this run.
pub(super) fn waiting_for<'a>(races: &'a mut Scheduler, run: &str) -> Option<&'a mut Move> {
    let moving = races.race.current.as_mut()?.moving.as_mut()?;
    (moving.source == run && moving.target.checkpoint.is_none()).then_some(moving)
}

/// Takes an agent's answer to the request for a run's checkpoint.
pub(crate) fn receive_checkpoint(
    races: &mut Scheduler,
    agent: &str,
    run: String,
    (digest, step): (String, usize),
    effects: &mut Vec<Effect>,
) {
    let Some(lane) = races.lane_mut(Some(agent), &run) else { return };
    lane.checkpoint_requests = lane.checkpoint_requests.saturating_sub(1);
    if waiting_for(races, &run).is_some() {
        effects.push(Effect::FetchCheckpoint { agent: agent.into(), run, digest, step });
    }
}

/// Takes a move one stage further, if it can. It is called after each action.
pub(crate) fn follow(races: &mut Scheduler, shell: &mut Shell) {
    let Some(race) = races.race.current.as_mut().filter(|race| race.restoring.is_none()) else { return };
    let Some(moving) = &mut race.moving else { return };
    let Some(source) = race.lanes.iter().find(|lane| lane.run == moving.source) else { return };
    let target = &mut moving.target;
    let problem = match Some(target.record.first_step).filter(|&step| step > 0) {
        _ if target.has_ended() => {
            target.record.closing.as_ref().and_then(EventKind::closing_message).unwrap_or_default().to_owned()
        }
        _ if source.has_ended() => "Its run has ended.".into(),
        Some(step) if step == source.record.steps() => return complete(race, races.agents, &mut shell.effects),
        Some(_) => "Its run took another step meanwhile.".into(),
        None if !moving.is_released && (target.disconnected || source.disconnected && target.checkpoint.is_none()) => {
            "The agent went out of reach.".into()
        }
        None if source.state() == RunState::Running => "Another page has resumed it.".into(),
        None if target.launch == Launch::Waiting => {
            if source.saved_step == Some(source.record.steps()) {
                target.checkpoint.clone_from(&source.checkpoint);
            }
            if target.checkpoint.is_some() && race.download.is_none() {
                target.launch = Launch::Sent;
                race.moving.iter().for_each(|moving| race.set_off(&moving.target, &mut shell.effects));
            }
            return;
        }
        None => {
            let both = source.placement.as_ref().zip(target.placement.as_ref());
            let is_in_the_way = both.is_some_and(|(from, to)| from.place == to.place && from.competes_with(to));
            if is_in_the_way && target.state() == RunState::Queued && !std::mem::replace(&mut moving.is_released, true)
            {
                cancel(source, races.agents, &mut shell.effects);
            }
            return;
        }
    };
    give_up(races, Some(&problem), shell);
}

/// Puts the target's run in the lane.
fn complete(race: &mut Race, agents: &mut AgentsState, effects: &mut Vec<Effect>) {
    race.entry = Some(race.id());
    let Some(Move { source, target, is_released, .. }) = race.moving.take() else { return };
    let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == source) else { return };
    if !is_released {
        cancel(lane, agents, effects);
    }
    lane.go_on_as(target);
    go_on_unless_paused(lane, race.is_paused, effects);
}

/// Resumes a lane that has sat out a Resume for its move.
fn go_on_unless_paused(lane: &Lane, is_race_paused: bool, effects: &mut Vec<Effect>) {
    if !lane.starts_paused && !is_race_paused && !lane.has_ended() {
        effects.push(lane.control(Control::Resume));
    }
}

/// Ends a move that has failed, or without a `problem` one that the user has called off. The lane stays where it was.
pub(super) fn give_up(races: &mut Scheduler, problem: Option<&str>, shell: &mut Shell) {
    let suffix = races.race.fresh_suffix();
    let Some(race) = &mut races.race.current else { return };
    let Some(Move { source, target, is_released, is_return }) = race.moving.take() else { return };
    cancel(&target, races.agents, &mut shell.effects);
    if !race.lanes.iter().any(|lane| lane.engine().is_some() && lane.launch == Launch::Waiting) {
        race.download = None;
    }
    let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == source) else { return };
    if is_return || is_released && target.checkpoint.is_none() {
        let cause = problem.unwrap_or("That was called off.");
        return lane.close(EventKind::failed(format!("Its move failed, and so did its way back. {cause}")));
    }
    if let Some(problem) = problem {
        let stays = if lane.has_ended() { "" } else { " It stays where it was, and has lost nothing." };
        shell.complain(format!("{} did not move to {}. {problem}{stays}", lane.name, target.name));
    }
    if is_released {
        let mut back = successor(lane, lane.site().into(), &suffix, lane.placement.clone());
        back.checkpoint = target.checkpoint;
        back.launch = Launch::Sent;
        back.disconnected = target.disconnected;
        race.set_off(&back, &mut shell.effects);
        race.moving = Some(Move { source, target: back, is_released, is_return: true });
    } else {
        go_on_unless_paused(lane, race.is_paused, &mut shell.effects);
    }
}
