//! The reducer's part that starts, pauses, stops and replays races.

use derby_protocol::EventKind;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::{Control, Request};
use derby_spec::Plan;

use super::action::Effect;
use super::lane::{Lane, Launch};
use super::offer::{Hardware, Offer};
use super::race::Race;
use super::replay::Replay;
use super::state::State;

impl State {
    pub(super) fn start(&mut self, plan: Plan, name: Option<String>, effects: &mut Vec<Effect>) {
        let mut race = self.line_up(self.ticked_offers().collect(), plan, None, effects);
        race.name = name.unwrap_or(race.name);
        self.put_race_away(effects);
        self.race = Some(race);
    }

    /// Moves the race into the history as far as it got. A run whose agent is out of reach is left to go on there.
    pub(super) fn put_race_away(&mut self, effects: &mut Vec<Effect>) {
        let Some(mut race) = self.race.take() else { return };
        let mut left = Vec::new();
        for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
            lane.close(EventKind::cancelled("The page moved on while the agent was out of reach."));
            left.push(lane.name.clone());
        }
        self.history.record(&mut race, effects);
        if !left.is_empty() {
            let kept = if race.is_kept {
                format!("“{}” is under History, as far as it got. ", race.name)
            } else {
                String::new()
            };
            self.tell(Ok(format!(
                "{kept}The page no longer follows {}, which may go on. Its agent's Latest runs can open or cancel it.",
                left.join(", ")
            )));
        }
    }

    pub(super) fn line_up(
        &mut self,
        offers: Vec<Offer>,
        plan: Plan,
        experiment: Option<Experiment>,
        effects: &mut Vec<Effect>,
    ) -> Race {
        // An experiment can still have lanes whose agent is out of reach.
        self.lab.experiments.iter_mut().for_each(|race| stop(race, &mut self.hardware, effects));
        let id = self.fresh_id();
        self.notice = None;
        // The runs of one race differ only after the last `-`.
        let lanes = offers.into_iter().map(|offer| {
            let mut lane =
                Lane::new(offer.lane, offer.index, format!("{id}-{}", offer.index), offer.venue.clone().ok());
            if let Err(problem) = offer.venue {
                lane.close(EventKind::failed(self.hardware.in_hindsight(problem)));
            }
            lane
        });
        let mut race = Race::new(self.races, plan.clone(), lanes.collect());
        race.experiment = experiment;
        let runs: Vec<_> = race.lanes.iter().filter_map(|lane| Some((lane.run.clone(), lane.engine()?))).collect();
        (race.all_at_once, race.download) = (self.all_at_once, (!runs.is_empty()).then_some(0.0));
        if race.download.is_some() {
            effects.push(Effect::Prepare {
                race: race.number,
                plan: race.experiment.is_none().then(|| Box::new(plan)),
                runs,
            });
        }
        race
    }

    pub(super) fn stop(&mut self, effects: &mut Vec<Effect>) {
        if self.race.as_ref().is_some_and(|race| race.replay.is_some()) {
            return self.advance_replay(f64::INFINITY, effects);
        }
        self.race.iter_mut().chain(&mut self.lab.experiments).for_each(|race| stop(race, &mut self.hardware, effects));
    }

    /// Ends the lanes of a race that is being stopped, whose agent has just gone out of reach.
    pub(super) fn abandon_stopping_lanes(&mut self) {
        for race in self.race.iter_mut().chain(&mut self.lab.experiments).filter(|race| race.stopping) {
            let lost = race.lanes.iter_mut().filter(|lane| lane.disconnected && !lane.has_ended());
            lost.for_each(|lane| abandon(lane, &mut self.hardware));
        }
    }

    /// Puts a fresh run in an agent's lane. The agent keeps the old one.
    pub(super) fn run_again(&mut self, run: &str) {
        let id = self.fresh_id() + "-0";
        let Some(race) = &mut self.race else { return };
        race.entry = Some(race.id());
        if let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == run && lane.agent().is_some()) {
            *lane = Lane::new(lane.name.clone(), lane.index, id, lane.venue.clone());
            (race.stopping, race.is_kept) = (false, false);
        }
    }

    pub(super) fn control(&mut self, control: Control, effects: &mut Vec<Effect>) {
        let Some(race) = self.race.as_mut().filter(|race| race.replay.is_none()) else { return };
        race.is_paused = control != Control::Resume;
        for lane in race.lanes.iter().filter(|lane| lane.is_at_work()) {
            effects.push(lane.control(control));
        }
    }

    pub(super) fn replay(&mut self, effects: &mut Vec<Effect>) {
        if let Some(race) = self.race.as_mut().filter(|race| race.has_ended()) {
            race.replay = Some(Replay::rewind(&mut race.lanes));
            effects.push(Effect::Tick);
        }
    }

    pub(super) fn advance_replay(&mut self, seconds: f64, effects: &mut Vec<Effect>) {
        let Some(race) = &mut self.race else { return };
        race.replay.take_if(|replay| !replay.advance(&mut race.lanes, seconds));
        effects.extend(race.replay.is_some().then_some(Effect::Tick));
    }
}

fn stop(race: &mut Race, hardware: &mut Hardware, effects: &mut Vec<Effect>) {
    if race.has_ended() {
        return;
    }
    // Whoever presses Stop again does not want to wait for any weights.
    let is_first_try = !std::mem::replace(&mut race.stopping, true);
    (race.is_paused, race.download) = (false, None);
    for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
        let run = lane.run.clone();
        let has_weights = is_first_try && !lane.record.losses.is_empty();
        match lane.agent().map(str::to_owned) {
            _ if matches!(lane.launch, Launch::Waiting | Launch::Uploading) => {
                lane.close(EventKind::cancelled("Stopped before it started."))
            }
            None => effects.push(Effect::StopWorker { run }),
            Some(_) if lane.disconnected => abandon(lane, hardware),
            Some(agent) if has_weights && hardware.agent(&agent).is_some_and(|agent| agent.welcome.takes_stop) => {
                effects.extend([lane.control(Control::Stop), Effect::CancelLater { agent, run }])
            }
            Some(agent) => effects.push(Effect::Send(agent, Request::cancel(run))),
        }
    }
}

/// Its run is cancelled when its agent is back.
fn abandon(lane: &mut Lane, hardware: &mut Hardware) {
    lane.close(EventKind::cancelled("Stopped while the agent was out of reach."));
    if let Some(agent) = lane.agent().and_then(|address| hardware.agent_mut(address)) {
        agent.abandoned.push(lane.run.clone());
    }
}
