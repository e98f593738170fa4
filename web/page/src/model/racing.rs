//! The reducer's part that starts, pauses, stops and replays races.

use derby_protocol::EventKind;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::{Control, Request};
use derby_spec::Plan;

use super::action::Effect;
use super::lane::{Lane, Launch};
use super::offer::Offer;
use super::race::Race;
use super::replay::Replay;
use super::state::State;

impl State {
    pub(super) fn start(&mut self, plan: Plan, name: Option<String>, effects: &mut Vec<Effect>) {
        let mut race = self.line_up(self.ticked_offers().collect(), plan, None, effects);
        race.name = name.unwrap_or(race.name);
        self.race = Some(race);
    }

    pub(super) fn line_up(
        &mut self,
        offers: Vec<Offer>,
        plan: Plan,
        experiment: Option<Experiment>,
        effects: &mut Vec<Effect>,
    ) -> Race {
        // The last race can still have lanes whose agent is out of reach.
        self.stop(effects);
        let id = self.fresh_id();
        self.notice = None;
        // The runs of one race differ only after the last `-`.
        let lanes = offers.into_iter().map(|offer| {
            let mut lane =
                Lane::new(offer.lane, offer.index, format!("{id}-{}", offer.index), offer.venue.clone().ok());
            offer.venue.map(drop).unwrap_or_else(|problem| lane.close(EventKind::failed(problem)));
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
        let races = self.race.iter_mut().chain(&mut self.lab.experiments);
        for race in races.filter(|race| !race.lanes.iter().all(Lane::has_ended)) {
            (race.stopping, race.is_paused, race.download) = (true, false, None);
            for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
                match lane.agent().map(str::to_owned) {
                    _ if matches!(lane.launch, Launch::Waiting | Launch::Uploading) => {
                        lane.close(EventKind::cancelled("Stopped before it started."))
                    }
                    None => effects.push(Effect::StopWorker { run: lane.run.clone() }),
                    Some(agent) if lane.disconnected => {
                        lane.close(EventKind::cancelled("Stopped while the agent was out of reach."));
                        self.hardware
                            .agent_mut(&agent)
                            .into_iter()
                            .for_each(|agent| agent.abandoned.push(lane.run.clone()));
                    }
                    Some(agent) => effects.push(Effect::Send(agent, Request::cancel(&lane.run))),
                }
            }
        }
    }

    /// Puts a fresh run in an agent's lane. The agent keeps the old one.
    pub(super) fn run_again(&mut self, run: &str) {
        let id = self.fresh_id() + "-0";
        let Some(race) = &mut self.race else { return };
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
        if let Some(race) = self.race.as_mut().filter(|race| race.lanes.iter().all(Lane::has_ended)) {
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
