//! Changes the learning rate of a race that is running.
//!
//! The page hears of a lane's steps a moment late. So it asks the watched lane to make the change wherever it is, and
//! takes the spec that the lane answers with as the race's. Every other lane is then sent that spec's `rate_changes`.
//! A lane whose events show that it has taken a step at another rate starts over.

use derby_protocol::EventKind;
use derby_protocol::wire::{Amendment, Request};
use derby_spec::{Plan, Spec};
use serde_json::json;

use super::amendment::{Asked, Change};
use super::lane::{Lane, Launch};
use super::model::Race;
use super::overview::Overview;
use super::scheduler::{Scheduler, cancel};
use crate::agents::{AgentsState, Connection};
use crate::build::BuildState;
use crate::shell::{Effect, Shell};

/// The version of the spec that brought `rate_changes`.
const FIRST_VERSION: u32 = 2;

impl Overview<'_> {
    /// Says whether the rate of the race on the page can be changed now, and if not, why not.
    pub(crate) fn can_change_rate(self) -> Result<(), &'static str> {
        let race = self.race.current.as_ref().filter(|race| race.is_live() && race.replay.is_none() && !race.stopping);
        let Some(race) = race else { return Err("No race is running.") };
        let welcomes = race.lanes.iter().filter_map(|lane| Some(&self.agents.find(lane.agent()?)?.welcome));
        let mut versions = welcomes.filter(|welcome| welcome.version > 0).map(|welcome| welcome.spec_version);
        if let Some(reason) = race.rate_lock {
            Err(reason)
        } else if !self.race.upcoming.is_empty() {
            Err(Race::IN_A_SERIES)
        } else if race.moving.is_some() || race.restoring.is_some() {
            Err("A lane is on its way. The rate can be changed when it has arrived.")
        } else if self.race.is_rate_locked {
            Err("The lesson or its link has locked the learning rate.")
        } else if versions.any(|version| version < Some(FIRST_VERSION)) {
            Err("An agent in this race is too old to change the rate during a run. Upgrade it, or race without it.")
        } else if lane_to_ask(race, "").is_none() {
            Err("No lane that is training has steps left.")
        } else {
            Ok(())
        }
    }

    /// Returns the rate that holds at the watched lane's step, before the schedule scales it, or `None` without a race.
    ///
    /// A change that is still on its way counts as made.
    pub(crate) fn rate(self, watched: &str) -> Option<f64> {
        let race = self.race.current.as_ref()?;
        let lane = lane_to_ask(race, watched).or_else(|| race.lanes.iter().find(|lane| lane.name == watched));
        let step = lane.map_or(0, |lane| lane.record.steps());
        Some(race.amendments.pending_rate().unwrap_or_else(|| race.plan.spec().rate_at(step)))
    }
}

/// Takes the user's change, which [`follow`] then carries out.
pub(super) fn request(races: &mut Scheduler, rate: f64, watched: String, shell: &mut Shell) {
    if let Err(reason) = races.overview().can_change_rate() {
        return shell.complain(reason);
    }
    let is_new = races.overview().rate(&watched) != Some(rate);
    let Some(race) = races.race.current.as_mut().filter(|_| is_new) else { return };
    match race.plan.spec().with_rate_from(0, rate) {
        Ok(_) => race.amendments.wanted = Some(Change { rate, watched }),
        Err(error) => shell.complain(format!("The rate cannot be changed: {}.", error.problem())),
    }
}

/// Moves the race's changes on, and brings its lanes and the editor into line. It is called after each action.
pub(crate) fn follow(races: &mut Scheduler, build: &mut BuildState, shell: &mut Shell) {
    let is_open = |race: &&mut Race| race.replay.is_none() && race.restoring.is_none() && !race.is_stored;
    let Some(race) = races.race.current.as_mut().filter(is_open) else { return };
    let mut replaced = take_answer(race);
    if race.rate_lock.is_some() || race.stopping {
        race.amendments.asked = None;
        race.amendments.wanted = None;
    } else {
        // First, so that no lane is asked that has to start over for the change before.
        restart_strays(race, races.agents, &mut shell.effects);
        if let Some(before) = ask(race, races.agents, shell) {
            replaced.get_or_insert(before);
            restart_strays(race, races.agents, &mut shell.effects);
        }
        send_amendments(race, races.agents, &mut shell.effects);
    }
    // The editor is left alone if the user is at work on another net there.
    if replaced.is_some_and(|before| build.spec() == Some(before.spec())) {
        build.replace(race.plan.spec().to_value());
    }
}

/// Makes a lane's newer spec the race's. Returns the plan that it has replaced.
fn take_answer(race: &mut Race) -> Option<Plan> {
    let newest = race.lanes.iter().map(|lane| &lane.own).max_by_key(|own| own.taken)?;
    let revision = newest.taken;
    if revision <= race.amendments.revision || revision < race.amendments.issued {
        return None;
    }
    // Only the rates are taken from the lane, whatever else it claims.
    let spec = race.plan.spec().with_rate_changes(json!(newest.spec.as_ref()?.rate_changes())).ok()?;
    race.amendments.asked = None;
    amend_plan(race, spec, revision)
}

fn amend_plan(race: &mut Race, spec: Spec, revision: usize) -> Option<Plan> {
    let plan = Plan::new(spec, race.plan.data()).ok()?;
    race.amendments.revision = revision;
    Some(std::mem::replace(&mut race.plan, plan))
}

/// Starts on the change that is next. If that needs no lane's answer, returns the plan that it has replaced.
fn ask(race: &mut Race, agents: &AgentsState, shell: &mut Shell) -> Option<Plan> {
    if let Some(asked) = &race.amendments.asked {
        let lane = race.lanes.iter().find(|lane| lane.run == asked.run && !lane.has_ended());
        let is_replaced = |lane: &Lane| lane.disconnected && lane_to_ask(race, "").is_some();
        if lane.is_some_and(|lane| !is_replaced(lane) && !lane.own.is_refused) {
            return None;
        }
        let unanswered = race.amendments.asked.take().map(|asked| asked.change);
        race.amendments.wanted = race.amendments.wanted.take().or(unanswered);
    }
    let change = race.amendments.wanted.clone()?;
    let Some(lane) = lane_to_ask(race, &change.watched) else {
        if race.has_ended() {
            race.amendments.wanted = None;
            shell.inform("The race was over before the new learning rate reached it.");
        }
        return None;
    };
    let run = lane.run.clone();
    let step = lane.record.steps();
    let can_answer = lane.record.started.is_some() && takes_amendments(lane, agents);
    race.amendments.wanted = None;
    let revision = race.amendments.issue();
    if !can_answer {
        return amend_plan(race, race.plan.spec().with_rate_from(step, change.rate).ok()?, revision);
    }
    let amendment = Amendment { lr: Some(change.rate), ..listing(race.plan.spec(), revision) };
    race.amendments.asked = Some(Asked { change, run, amendment });
    None
}

/// Returns the lane whose step a change is made at: the watched one, or if that trains no more, the furthest that does.
fn lane_to_ask<'a>(race: &'a Race, watched: &str) -> Option<&'a Lane> {
    let trains = |lane: &&Lane| lane.is_live() && !lane.is_recording() && lane.record.steps() < race.plan.total_steps();
    let rank = |lane: &&Lane| (lane.name == watched, lane.record.steps(), lane.record.started.is_some());
    race.lanes.iter().filter(trains).max_by_key(rank)
}

fn takes_amendments(lane: &Lane, agents: &AgentsState) -> bool {
    match lane.agent() {
        Some(address) => !lane.own.is_refused && agents.find(address).is_some_and(|agent| agent.welcome.takes_amend),
        None => !lane.is_recording(),
    }
}

/// Makes the amendment that gives a run this spec's rates.
fn listing(spec: &Spec, revision: usize) -> Amendment {
    Amendment { revision, rate_changes: Some(json!(spec.rate_changes())), lr: None }
}

/// Sends each lane that is at work the latest amendment, if it has not had that.
fn send_amendments(race: &mut Race, agents: &AgentsState, effects: &mut Vec<Effect>) {
    for lane in race.lanes.iter_mut().filter(|lane| lane.is_at_work() && takes_amendments(lane, agents)) {
        let asked = race.amendments.asked.as_ref().filter(|asked| asked.run == lane.run);
        let revision = asked.map_or(race.amendments.revision, |asked| asked.amendment.revision);
        // A submission that is repeated must find the spec that it brought.
        let is_stored = lane.agent().is_none() || lane.launch == Launch::Accepted || lane.record.next_seq > 0;
        if is_stored && revision > lane.own.sent.max(lane.own.revision()) {
            lane.own.sent = revision;
            let amendment = asked.map_or_else(|| listing(race.plan.spec(), revision), |asked| asked.amendment.clone());
            let run = lane.run.clone();
            effects.push(match lane.agent() {
                Some(agent) => Effect::Send(agent.into(), Request::Amend { run, amendment }),
                None => Effect::AmendWorker { run, amendment },
            });
        }
    }
}

/// Says whether a lane's run can no longer become a run of the race's spec.
fn is_stray(lane: &Lane, race: &Race, agents: &AgentsState) -> bool {
    let spec = race.plan.spec();
    let is_other = |own: &&Spec| own.rate_changes() != spec.rate_changes();
    let own = lane.own.spec.as_ref().filter(|_| lane.own.launched < race.amendments.revision);
    let Some(own) = own.filter(is_other) else { return false };
    let is_past = own.first_step_at_other_rate(spec).is_some_and(|step| lane.record.steps() > step);
    if lane.has_ended() {
        lane.record.started.is_some()
    } else {
        is_past || !lane.disconnected && !takes_amendments(lane, agents)
    }
}

/// Puts a fresh run in each such lane.
fn restart_strays(race: &mut Race, agents: &mut AgentsState, effects: &mut Vec<Effect>) {
    let mut workers = Vec::new();
    for index in 0..race.lanes.len() {
        if !is_stray(&race.lanes[index], race, agents) || race.move_of(&race.lanes[index]).is_some() {
            continue;
        }
        race.entry = Some(race.id());
        let old = &race.lanes[index];
        let mut lane = old.afresh(successor(old.first_run(), race.amendments.revision));
        cancel(old, agents, effects);
        if let Some(address) = lane.agent() {
            lane.disconnected = agents.find(address).is_none_or(|agent| agent.connection != Connection::Connected);
        } else if let Some(engine) = lane.engine() {
            workers.push((lane.run.clone(), engine));
        } else {
            lane.close(EventKind::cancelled("The recording has the old learning rate, so it has left the race."));
        }
        race.lanes[index] = lane;
    }
    race.prepare(workers, effects);
}

/// Returns the ID of the run that takes this one's place. It differs only after the last `-`, as a race's runs do.
fn successor(run: &str, revision: usize) -> String {
    let first = run.rsplit_once('r').filter(|(_, revision)| revision.parse::<usize>().is_ok());
    format!("{}r{revision}", first.map_or(run, |(first, _)| first))
}
