//! Starts and stops races, for this feature and for those that run races of their own.

use derby_protocol::lab::Experiment;
use derby_protocol::wire::{Control, Request};
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;

use super::lane::{Lane, Launch};
use super::model::Race;
use super::offer::Offer;
use super::overview::Overview;
use super::state::RaceState;
use crate::agents::{AgentsState, Connection};
use crate::shell::{Effect, Shell};

/// All that uses the devices, to be changed. [`Overview`] is the same to be read.
pub(crate) struct Scheduler<'a> {
    pub race: &'a mut RaceState,
    pub agents: &'a mut AgentsState,
    /// The lab's experiments, which take turns on the devices like any race.
    pub experiments: &'a mut [Race],
}

impl Scheduler<'_> {
    pub(crate) fn overview(&self) -> Overview<'_> {
        Overview { race: self.race, agents: self.agents, experiments: self.experiments }
    }

    /// Races a plan on the ticked lanes, in place of the race on the page.
    pub(super) fn start(&mut self, plan: Plan, name: Option<String>, shell: &mut Shell) {
        let offers = self.overview().ticked_offers().collect();
        let mut race = self.line_up(offers, plan, None, shell);
        race.rate_lock = name.is_some().then_some(Race::IN_A_SERIES);
        race.name = name.unwrap_or(race.name);
        self.put_race_away(shell);
        self.race.current = Some(race);
    }

    /// Starts the first of the upcoming races.
    pub(crate) fn start_next(&mut self, shell: &mut Shell) {
        if let Some((name, plan)) = self.race.upcoming.pop_front() {
            self.start(plan, Some(name), shell);
        }
    }

    /// Moves the race into the history as far as it got. A run whose agent is out of reach is left to go on there.
    pub(crate) fn put_race_away(&mut self, shell: &mut Shell) {
        let Some(mut race) = self.race.current.take() else { return };
        let mut left = Vec::new();
        for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
            lane.close(EventKind::cancelled("The page moved on while the agent was out of reach."));
            left.push(lane.name.clone());
        }
        race.store_if_over(&mut shell.effects);
        if !left.is_empty() {
            let stored = if race.is_stored {
                format!("“{}” is under History, as far as it got. ", race.name)
            } else {
                String::new()
            };
            shell.inform(format!(
                "{stored}The page no longer follows {}, which may go on. Its agent's Latest runs can open or cancel it.",
                left.join(", ")
            ));
        }
    }

    /// Makes a race with a lane for each offer, and asks for what its browser lanes need. No lane starts yet.
    pub(crate) fn line_up(
        &mut self,
        offers: Vec<Offer>,
        plan: Plan,
        experiment: Option<Experiment>,
        shell: &mut Shell,
    ) -> Race {
        // An experiment can still have lanes whose agent is out of reach.
        for earlier in self.experiments.iter_mut() {
            stop_lanes(earlier, self.agents, &mut shell.effects);
        }
        let id = self.race.fresh_id();
        shell.notice = None;
        // The runs of one race differ only after the last `-`.
        let lanes = offers.into_iter().map(|offer| {
            let mut lane =
                Lane::new(offer.lane, offer.index, format!("{id}-{}", offer.index), offer.placement.clone().ok());
            if let Err(problem) = offer.placement {
                lane.close(EventKind::failed(problem.in_hindsight()));
            }
            lane
        });
        let mut race = Race::new(self.race.count, plan, lanes.collect());
        race.experiment = experiment;
        race.all_at_once = self.race.all_at_once;
        let runs: Vec<_> = race.lanes.iter().filter_map(|lane| Some((lane.run.clone(), lane.engine()?))).collect();
        race.prepare(runs, &mut shell.effects);
        race
    }

    /// Starts every waiting lane whose processor is free.
    pub(crate) fn launch(&mut self, effects: &mut Vec<Effect>) {
        let is_settled = self.agents.is_settled();
        for race in self.races_mut() {
            race.awaits_agents &= !is_settled;
            race.launch(effects);
        }
    }

    /// Does what the Stop button does: it stops all that runs, and drops the upcoming races.
    pub(crate) fn stop_series(&mut self, effects: &mut Vec<Effect>) {
        self.race.upcoming.clear();
        self.stop(effects);
    }

    /// Asks every lane to stop, or takes a replay to its end.
    pub(crate) fn stop(&mut self, effects: &mut Vec<Effect>) {
        if let Some(race) = self.race.current.as_mut().filter(|race| race.replay.is_some()) {
            return race.advance_replay(f64::INFINITY, effects);
        }
        for race in self.race.current.iter_mut().chain(self.experiments.iter_mut()) {
            stop_lanes(race, self.agents, effects);
        }
    }

    /// Ends every lane at once with this message, and stores the race as far as it got.
    pub(crate) fn abort(&mut self, message: &str, effects: &mut Vec<Effect>) {
        self.stop(effects);
        for lane in self.races_mut().flat_map(|race| &mut race.lanes) {
            lane.close(EventKind::cancelled(message));
        }
        if let Some(race) = &mut self.race.current {
            race.store_if_over(effects);
        }
    }

    /// Ends the lanes of a race that is being stopped, whose agent has just gone out of reach.
    pub(super) fn abandon_stopping_lanes(&mut self) {
        for race in self.race.current.iter_mut().chain(self.experiments.iter_mut()).filter(|race| race.stopping) {
            for lane in race.lanes.iter_mut().filter(|lane| lane.disconnected && !lane.has_ended()) {
                abandon(lane, self.agents);
            }
        }
    }

    /// Puts a fresh run in an agent's lane. The agent keeps the old one.
    pub(crate) fn run_again(&mut self, run: &str, effects: &mut Vec<Effect>) {
        let id = self.race.fresh_id() + "-0";
        let Some(race) = &mut self.race.current else { return };
        race.entry = Some(race.id());
        if let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == run && lane.agent().is_some()) {
            *lane = lane.afresh(id);
            let workers = lane.engine().map(|engine| (lane.run.clone(), engine));
            race.stopping = false;
            race.is_stored = false;
            race.prepare(workers.into_iter().collect(), effects);
        }
    }

    /// Adds an event to its run's lane. `agent` is who sent it, or `None` for a worker: nobody speaks for another's lane.
    pub(crate) fn record(&mut self, agent: Option<&str>, run: &str, event: Event) {
        let place = |race: &Race| race.lanes.iter().position(|lane| lane.run == run && lane.agent() == agent);
        if let Some((index, race)) = self.races_mut().find_map(|race| Some((place(race)?, race))) {
            race.apply(index, event);
        } else if let Some(target) = self.lane_mut(agent, run) {
            target.apply(event);
        }
    }

    pub(super) fn lane_mut(&mut self, agent: Option<&str>, run: &str) -> Option<&mut Lane> {
        self.races_mut().flat_map(Race::runs_mut).find(|lane| lane.run == run && lane.agent() == agent)
    }

    /// Returns the race and the experiments.
    pub(super) fn races_mut(&mut self) -> impl Iterator<Item = &mut Race> {
        self.race.current.iter_mut().chain(self.experiments.iter_mut())
    }
}

fn stop_lanes(race: &mut Race, agents: &mut AgentsState, effects: &mut Vec<Effect>) {
    if race.has_ended() {
        return;
    }
    // Whoever presses Stop again does not want to wait for any weights.
    let is_first_try = !std::mem::replace(&mut race.stopping, true);
    race.is_paused = false;
    race.download = None;
    race.restoring = None;
    let moving = race.moving.take();
    moving.iter().for_each(|moving| cancel(&moving.target, agents, effects));
    let released = moving.filter(|moving| moving.is_released).map(|moving| moving.source);
    for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
        let run = lane.run.clone();
        let has_weights = is_first_try && !lane.record.losses.is_empty();
        match lane.agent().map(str::to_owned) {
            _ if lane.holds_turn || released.as_ref() == Some(&run) => {
                cancel(lane, agents, effects);
                lane.close(EventKind::cancelled("Stopped."));
            }
            _ if matches!(lane.launch, Launch::Waiting | Launch::Uploading) => {
                lane.close(EventKind::cancelled("Stopped before it started."))
            }
            None => effects.push(Effect::StopWorker { run }),
            Some(_) if lane.disconnected => abandon(lane, agents),
            Some(agent) if has_weights && agents.find(&agent).is_some_and(|agent| agent.welcome.takes_stop) => {
                effects.extend([lane.control(Control::Stop), Effect::CancelLater { agent, run }])
            }
            Some(agent) => effects.push(Effect::Send(agent, Request::cancel(run))),
        }
    }
}

/// Has a run cancelled on its agent, now or when that is back. A worker just ends when no lane has its run.
pub(super) fn cancel(lane: &Lane, agents: &mut AgentsState, effects: &mut Vec<Effect>) {
    let is_there = !lane.has_ended() && (lane.holds_turn || lane.launch != Launch::Waiting);
    let Some(address) = lane.agent().filter(|_| is_there) else { return };
    if agents.find(address).is_some_and(|agent| agent.connection == Connection::Connected) {
        effects.push(Effect::Send(address.into(), Request::cancel(&lane.run)));
    } else {
        agents.abandon(address, lane.run.clone());
    }
}

/// Ends a lane here, and has its run cancelled when its agent is back.
fn abandon(lane: &mut Lane, agents: &mut AgentsState) {
    lane.close(EventKind::cancelled("Stopped while the agent was out of reach."));
    if let Some(address) = lane.agent() {
        agents.abandon(address, lane.run.clone());
    }
}
