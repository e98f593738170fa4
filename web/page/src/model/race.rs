//! One spec in several lanes: who runs when, and who won.

use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::race::{self, LaneLog, RaceFile, Standing};
use derby_protocol::wire::{Control, Request};
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;

use super::action::Effect;
use super::chart;
use super::lane::{Lane, Launch};
use super::offer::Place;
use super::replay::Replay;

pub(crate) struct Race {
    /// Counts this page's races, so that late news of an earlier one is recognised.
    pub number: usize,
    pub plan: Plan,
    /// What the device lab measures, in place of training the plan.
    pub experiment: Option<Experiment>,
    pub lanes: Vec<Lane>,
    /// Lanes on one processor do not take turns.
    pub all_at_once: bool,
    /// The fraction that has arrived. No lane starts before all has, so that those on separate hardware start together.
    pub download: Option<f64>,
    pub stopping: bool,
    /// The user has asked for a pause. No lane starts meanwhile.
    pub is_paused: bool,
    pub name: String,
    /// Its ID in the history, where that is not its first lane's run.
    pub entry: Option<String>,
    /// The history has it as it stands.
    pub is_kept: bool,
    pub replay: Option<Replay>,
}

impl Race {
    pub(crate) fn new(number: usize, plan: Plan, mut lanes: Vec<Lane>) -> Self {
        chart::spread_colours(lanes.iter_mut().map(|lane| &mut lane.index));
        let (all_at_once, download, stopping, is_paused, entry, is_kept, replay) = Default::default();
        Self {
            number,
            name: Self::name_of(&plan),
            plan,
            experiment: None,
            lanes,
            all_at_once,
            download,
            stopping,
            is_paused,
            entry,
            is_kept,
            replay,
        }
    }

    pub(crate) fn name_of(plan: &Plan) -> String {
        format!("{:.60}", plan.spec().name().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("A race"))
    }

    pub(crate) fn topic(&self) -> Option<Topic> {
        self.experiment.as_ref().map(|experiment| experiment.topic)
    }

    /// In the history.
    pub(crate) fn id(&self) -> String {
        self.entry.clone().or(self.lanes.first().map(|lane| lane.run.clone())).unwrap_or_default()
    }

    pub(crate) fn file_name(&self, extension: &str) -> String {
        let words: Vec<_> = self.name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("race-{:.40}.{extension}", words.join("-"))
    }

    /// Also when another page paused an agent's lane, or this one before a reload.
    pub(crate) fn looks_paused(&self) -> bool {
        self.replay.is_none() && (self.is_paused || self.lanes.iter().any(|lane| lane.state() == "paused"))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.lanes.iter().all(Lane::has_ended)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.lanes.iter().any(Lane::is_live)
    }

    pub(crate) fn apply(&mut self, index: usize, event: Event) {
        if matches!(event.kind, EventKind::Progress(_) | EventKind::Measured(_)) && self.lanes[index].is_at_work() {
            for other in 0..self.lanes.len() {
                if self.lanes[index].is_blocked_by(&self.lanes[other])
                    && !["queued", "paused"].contains(&self.lanes[other].state())
                    && self.is_watched()
                {
                    (self.lanes[index].shared, self.lanes[other].shared) = (true, true);
                }
            }
        }
        self.lanes[index].apply(event);
    }

    /// Starts every waiting lane whose processor is free. The agents' go first and a software GPU
    /// last, so that the quicker results come sooner.
    pub(crate) fn launch(&mut self, effects: &mut Vec<Effect>) {
        if self.download.is_some() || self.is_paused {
            return;
        }
        let mut order: Vec<_> = (0..self.lanes.len()).filter(|&index| self.lanes[index].state() == "waiting").collect();
        order.sort_by_key(|&index| {
            self.lanes[index]
                .venue
                .as_ref()
                .map(|venue| (venue.device.software, matches!(venue.place, Place::Browser(_))))
        });
        for index in order {
            if self.all_at_once || !self.lanes.iter().any(|other| self.lanes[index].is_blocked_by(other)) {
                self.lanes[index].launch = Launch::Sent;
                self.set_off(&self.lanes[index], effects);
            }
        }
    }

    /// Starts a lane, or takes up an agent's where it left off. An agent ignores a submission that it has already.
    pub(crate) fn set_off(&self, lane: &Lane, effects: &mut Vec<Effect>) {
        let Some(venue) = &lane.venue else { return };
        match &venue.place {
            &Place::Browser(engine) => {
                effects.push(Effect::Launch {
                    run: lane.run.clone(),
                    engine,
                    plan: Box::new(self.plan.clone()),
                    experiment: self.experiment.clone(),
                    device: venue.device.clone(),
                });
            }
            Place::Recording(url) => effects.push(Effect::Play { run: lane.run.clone(), url: url.clone() }),
            Place::Agent(agent) => {
                if lane.launch != Launch::Accepted {
                    effects.push(Effect::Send(
                        agent.clone(),
                        match self.experiment.clone() {
                            Some(experiment) => Request::measure(&lane.run, &venue.device.id, experiment),
                            None => Request::submit(&lane.run, &venue.device.id, self.plan.spec().to_value()),
                        },
                    ));
                }
                effects.push(Effect::Send(agent.clone(), Request::subscribe(&lane.run, lane.record.next_seq)));
                effects.extend(self.is_paused.then(|| lane.control(Control::Pause)));
            }
        }
    }

    /// Nobody has a rank until the race is over, nor a lane that finished alone.
    pub(crate) fn standings(&self) -> Vec<Standing> {
        let mut standings = race::standings(&self.lanes.iter().map(|lane| &lane.record).collect::<Vec<_>>());
        if self.is_live() || standings.iter().filter_map(|standing| standing.rank).count() < 2 {
            standings.iter_mut().for_each(|standing| standing.rank = None);
        }
        standings
    }

    pub(crate) fn ranking(&self) -> Vec<&Lane> {
        let mut ranked: Vec<_> = self
            .standings()
            .iter()
            .zip(&self.lanes)
            .filter_map(|(standing, lane)| Some((standing.rank?, lane)))
            .collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, lane)| lane).collect()
    }

    pub(crate) fn file(&self) -> RaceFile {
        let mut file = RaceFile::new(
            self.lanes.iter().map(|lane| LaneLog::new(&lane.name, lane.shared, lane.events.clone())).collect(),
        );
        file.name = Some(self.name.clone());
        file
    }

    /// A race from memory or from an agent's list replays its lanes side by side, whenever they ran.
    fn is_watched(&self) -> bool {
        self.number != REPLAYED
    }
}

/// The number of a race that this page did not start.
pub(crate) const REPLAYED: usize = 0;
