//! One spec in several lanes: who runs when, and who won.

use derby_protocol::comparison::{Comparison, Verdict};
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::race::{self, RaceFile, Standing};
use derby_protocol::wire::{Control, Request};
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;

use super::amendment::{Amendments, LaneSpec};
use super::imported::Imported;
use super::lane::{Lane, Launch};
use super::moving::Move;
use super::placement::Place;
use super::replay::Replay;
use crate::agents::RunState;
use crate::shell::{BrowserEngine, Effect};
use crate::ui::chart;

/// One spec in several lanes, or one of the lab's experiments.
pub(crate) struct Race {
    /// Its number among this page's races, by which late news of an earlier one is recognised.
    pub number: usize,
    /// What is raced, with any changes of the learning rate so far.
    pub plan: Plan,
    pub(super) amendments: Amendments,
    /// Why its learning rate cannot be changed, if that is so for good.
    pub rate_lock: Option<&'static str>,
    /// What the device lab measures, in place of training the plan.
    pub experiment: Option<Experiment>,
    pub lanes: Vec<Lane>,
    /// Whether lanes on one processor run together, and do not take turns.
    pub all_at_once: bool,
    /// The fraction that is downloaded. No lane starts before all is, so that separate hardware starts together.
    pub download: Option<f64>,
    pub stopping: bool,
    /// Whether the user has asked for a pause. No lane starts meanwhile.
    pub is_paused: bool,
    /// Whether its first lanes are to start although it is paused, and take one step.
    pub(super) owes_first_step: bool,
    pub name: String,
    /// Its ID in the history, where that is not its first lane's run.
    pub entry: Option<String>,
    /// Whether the history has it as it stands.
    pub is_stored: bool,
    /// Whether the database has yet to answer that write, which a reload would lose.
    pub is_being_stored: bool,
    /// Whether its lanes' speeds have been taken for later estimates.
    pub(super) is_timed: bool,
    pub replay: Option<Replay>,
    pub imported: Imported,
    /// The number that the room has for it, if it is the room's race.
    pub in_room: Option<usize>,
    pub moving: Option<Move>,
    /// This is there after a reload, until the page knows whether its lanes are another tab's.
    pub restoring: Option<Restoring>,
    /// Whether no lane gets its turn yet, since after a reload the agents have still to say which lanes are at work.
    pub(super) awaits_agents: bool,
}

/// What a page remembers of a stored race while it asks for its lanes.
#[derive(Clone, Copy)]
pub(crate) struct Restoring {
    pub is_paused: bool,
    /// Whether this very tab stored it.
    pub is_own_tab: bool,
}

impl Race {
    pub(super) const IN_A_SERIES: &str =
        "A sweep or a lesson compares fixed settings, so their rates cannot be changed.";
    pub(crate) const IN_THE_ROOM: &str = "A room's race has one spec for everyone, so its rate cannot be changed.";
    pub(crate) const STARTED_ELSEWHERE: &str = "Only the page that started a race can change its learning rate.";

    pub(crate) fn new(number: usize, plan: Plan, mut lanes: Vec<Lane>) -> Self {
        chart::spread_colours(lanes.iter_mut().map(|lane| &mut lane.index));
        Self {
            number,
            name: Self::name_of(&plan),
            plan,
            amendments: Amendments::default(),
            rate_lock: None,
            experiment: None,
            lanes,
            all_at_once: false,
            download: None,
            stopping: false,
            is_paused: false,
            owes_first_step: false,
            entry: None,
            is_stored: false,
            is_being_stored: false,
            is_timed: false,
            replay: None,
            imported: Imported::default(),
            in_room: None,
            moving: None,
            restoring: None,
            awaits_agents: false,
        }
    }

    pub(crate) fn name_of(plan: &Plan) -> String {
        format!("{:.60}", plan.spec().name().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("A race"))
    }

    pub(crate) fn topic(&self) -> Option<Topic> {
        self.experiment.as_ref().map(|experiment| experiment.topic)
    }

    /// Returns its ID in the history.
    pub(crate) fn id(&self) -> String {
        self.entry.clone().or(self.lanes.first().map(|lane| lane.run.clone())).unwrap_or_default()
    }

    pub(crate) fn file_name(&self, extension: &str) -> String {
        Self::file_named("race", &self.name, extension)
    }

    /// Returns the name of some kind of file on a race that has this name.
    pub(crate) fn file_named(kind: &str, name: &str, extension: &str) -> String {
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("{kind}-{:.40}.{extension}", words.join("-"))
    }

    /// Returns whether it is paused, even if another page paused an agent's lane, or this one did before a reload.
    pub(crate) fn looks_paused(&self) -> bool {
        self.replay.is_none() && (self.is_paused || self.lanes.iter().any(|lane| lane.state() == RunState::Paused))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.lanes.iter().all(Lane::has_ended)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.lanes.iter().any(Lane::is_live)
    }

    /// Returns its lanes, and the run to which one is moving.
    pub(super) fn runs(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().chain(self.moving.as_ref().map(|moving| &moving.target))
    }

    pub(super) fn runs_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut().chain(self.moving.as_mut().map(|moving| &mut moving.target))
    }

    /// Returns the move that a lane is making.
    pub(super) fn move_of(&self, lane: &Lane) -> Option<&Move> {
        self.moving.as_ref().filter(|moving| moving.source == lane.run)
    }

    /// Returns whether the page has cancelled this lane's run for its move, and listens to it no more.
    pub(super) fn has_released(&self, lane: &Lane) -> bool {
        self.move_of(lane).is_some_and(|moving| moving.is_released)
    }

    /// Returns the lanes that only one tab may have. A race that is over has none.
    pub(crate) fn carried_lanes(&self) -> impl Iterator<Item = &Lane> {
        let is_over = self.has_ended();
        self.lanes.iter().filter(move |lane| !is_over && lane.is_carried())
    }

    /// Asks for a worker for each of these runs, and for what they need. No lane starts meanwhile.
    pub(super) fn prepare(&mut self, runs: Vec<(String, BrowserEngine)>, effects: &mut Vec<Effect>) {
        if !runs.is_empty() {
            self.download = Some(0.0);
            let plan = self.experiment.is_none().then(|| Box::new(self.plan.clone()));
            effects.push(Effect::Prepare { race: self.number, plan, runs });
        }
    }

    pub(super) fn apply(&mut self, index: usize, event: Event) {
        if self.has_released(&self.lanes[index]) {
            return;
        }
        if matches!(event.kind, EventKind::Progress(_) | EventKind::Measured(_)) && self.lanes[index].is_at_work() {
            for other in 0..self.lanes.len() {
                if self.lanes[index].is_blocked_by(&self.lanes[other])
                    && ![RunState::Queued, RunState::Paused].contains(&self.lanes[other].state())
                    && self.is_watched()
                {
                    self.lanes[index].shared = true;
                    self.lanes[other].shared = true;
                }
            }
        }
        self.lanes[index].receive(event);
    }

    /// Starts every waiting lane whose processor is free. The agents' go first and a software GPU
    /// last, so that the quicker results come sooner.
    pub(super) fn launch(&mut self, effects: &mut Vec<Effect>) {
        if self.download.is_some() {
            return;
        }
        self.relaunch(effects);
        if self.awaits_agents || self.is_paused && !self.owes_first_step {
            return;
        }
        let takes_one_step = std::mem::take(&mut self.owes_first_step);
        let mut order: Vec<_> =
            (0..self.lanes.len()).filter(|&index| self.lanes[index].state() == RunState::Waiting).collect();
        order.sort_by_key(|&index| {
            self.lanes[index]
                .placement
                .as_ref()
                .map(|placement| (placement.device.software, matches!(placement.place, Place::Browser(_))))
        });
        for index in order {
            if self.all_at_once || !self.lanes.iter().any(|other| self.lanes[index].is_blocked_by(other)) {
                self.lanes[index].launch = Launch::Sent;
                self.lanes[index].own = LaneSpec::launched_with(self.plan.spec(), self.amendments.revision);
                self.set_off(&self.lanes[index], effects);
                self.lanes[index].owes_step = takes_one_step;
                effects.extend(takes_one_step.then(|| self.lanes[index].control(Control::Step)));
            }
        }
    }

    /// Sets the lanes off that were at work before a reload.
    fn relaunch(&mut self, effects: &mut Vec<Effect>) {
        for index in 0..self.lanes.len() {
            let lane = &mut self.lanes[index];
            if std::mem::take(&mut lane.holds_turn) && !lane.has_ended() {
                lane.launch = if lane.agent().is_some() { Launch::Accepted } else { Launch::Sent };
                lane.starts_paused |= self.is_paused;
                if lane.record.started.is_none() {
                    lane.own = LaneSpec::launched_with(self.plan.spec(), self.amendments.revision);
                }
                self.set_off(&self.lanes[index], effects);
            }
        }
    }

    /// Starts a lane, or takes up an agent's where it left off. An agent ignores a submission that it has already.
    pub(crate) fn set_off(&self, lane: &Lane, effects: &mut Vec<Effect>) {
        let Some(placement) = lane.placement.as_ref().filter(|_| !self.has_released(lane)) else { return };
        // A lane that goes on may lack the latest change of the rate, and is sent that as an amendment.
        let spec = lane.own.spec.as_ref().unwrap_or(self.plan.spec());
        let is_paused = lane.starts_paused || self.is_paused && lane.agent().is_some();
        match &placement.place {
            &Place::Browser(engine) => {
                effects.push(Effect::Launch {
                    run: lane.run.clone(),
                    engine,
                    plan: Box::new(Plan::new(spec.clone(), self.plan.data()).unwrap_or_else(|_| self.plan.clone())),
                    experiment: self.experiment.clone(),
                    checkpoint: lane.checkpoint.clone(),
                    reported: Box::new(lane.reported()),
                    device: Box::new(placement.device.clone()),
                });
            }
            Place::Recording(url) => {
                effects.push(Effect::Play { run: lane.run.clone(), url: url.clone(), from: lane.played_seconds })
            }
            Place::Agent(agent) => {
                if lane.launch != Launch::Accepted {
                    effects.push(Effect::Send(
                        agent.clone(),
                        match self.experiment.clone() {
                            Some(experiment) => Request::measure(&lane.run, &placement.device.id, experiment),
                            None => Request::submit_with_snapshots(&lane.run, &placement.device.id, spec.to_value())
                                .with_paused(is_paused)
                                .with_checkpoint(lane.checkpoint.clone()),
                        },
                    ));
                }
                effects.push(Effect::Send(agent.clone(), Request::subscribe(&lane.run, lane.next_seq())));
            }
        }
        // This is for a worker, an older agent, and one that has the run already.
        if is_paused {
            effects.push(lane.control(Control::Pause));
        }
    }

    /// Says whether a control would reach every lane. Just after a reload an agent may still be connecting.
    pub(crate) fn takes_controls(&self) -> bool {
        let awaits_lane = self.awaits_agents && self.lanes.iter().any(|lane| lane.disconnected && !lane.has_ended());
        self.replay.is_none() && !self.stopping && self.download.is_none() && !awaits_lane
    }

    /// Pauses, steps or resumes the lanes that are at work. One that is moving stays paused until it has moved, and
    /// one that waits for an upload is told when it is submitted again.
    pub(super) fn control(&mut self, control: Control, effects: &mut Vec<Effect>) {
        if self.replay.is_none() {
            self.is_paused = control != Control::Resume;
            for lane in &mut self.lanes {
                lane.starts_paused = false;
                lane.owes_step = control == Control::Step && lane.is_at_work();
            }
            let lanes = self.lanes.iter().filter(|lane| lane.is_at_work() && lane.launch != Launch::Uploading);
            effects.extend(lanes.filter(|lane| self.move_of(lane).is_none()).map(|lane| lane.control(control)));
        }
    }

    pub(super) fn begin_replay(&mut self, effects: &mut Vec<Effect>) {
        if self.has_ended() {
            self.replay = Some(Replay::rewind(&mut self.lanes));
            effects.push(Effect::Tick);
        }
    }

    pub(super) fn advance_replay(&mut self, seconds: f64, effects: &mut Vec<Effect>) {
        self.replay.take_if(|replay| !replay.advance(&mut self.lanes, seconds));
        effects.extend(self.replay.is_some().then_some(Effect::Tick));
    }

    /// Adds the race to the history if it has just ended, and any lane got going.
    pub(crate) fn store_if_over(&mut self, effects: &mut Vec<Effect>) {
        if !self.is_stored && self.has_ended() && self.lanes.iter().any(|lane| !lane.record.losses.is_empty()) {
            (self.is_stored, self.is_being_stored) = (true, true);
            effects.push(Effect::StoreRace(self.id(), Box::new(self.file())));
        }
    }

    /// Returns each lane's standing. Nobody has a rank until the race is over, nor has a lane that finished alone.
    pub(crate) fn standings(&self) -> Vec<Standing> {
        let mut standings = race::standings(&self.lanes.iter().map(|lane| &lane.record).collect::<Vec<_>>());
        for (standing, lane) in
            standings.iter_mut().zip(self.imported.repeats.iter().flat_map(|all| &all.comparison.lanes))
        {
            standing.rank = lane.rank;
            standing.agreement.clone_from(&lane.agreement);
        }
        if self.is_live() || standings.iter().filter_map(|standing| standing.rank).count() < 2 {
            standings.iter_mut().for_each(|standing| standing.rank = None);
        }
        standings
    }

    /// Says who won, by the rule that the terminal and the reports have too. Its numbers are positions in `lanes`.
    pub(crate) fn verdict(&self) -> Verdict {
        self.with_comparison(Comparison::verdict).unwrap_or(Verdict::NoContest)
    }

    /// Reads something off the comparison of its lanes, which it has once it is over.
    pub(crate) fn with_comparison<T>(&self, read: impl FnOnce(&Comparison) -> T) -> Option<T> {
        let runs = || self.lanes.iter().map(|lane| (&*lane.name, &lane.record)).collect::<Vec<_>>();
        match &self.imported.repeats {
            _ if self.is_live() => None,
            Some(repeats) => Some(read(&repeats.comparison)),
            None => Some(read(&Comparison::of(&runs()))),
        }
    }

    /// Returns whether the lane of rank 1 is ahead beyond the noise.
    pub(crate) fn has_winner(&self) -> bool {
        matches!(self.verdict(), Verdict::Winner { .. })
    }

    /// Returns a lane's race clock, or the median of its repeats'.
    pub(crate) fn seconds_of(&self, lane: &Lane) -> f64 {
        let summaries = self.imported.repeats.iter().flat_map(|repeats| &repeats.comparison.lanes);
        let own = summaries.zip(&self.lanes).find(|(_, other)| std::ptr::eq(*other, lane) && lane.has_ended());
        own.and_then(|(summary, _)| summary.seconds).map_or(lane.record.seconds(), |seconds| seconds.median)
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
        let mut file = RaceFile::new(match &self.imported.repeats {
            Some(repeats) => repeats.runs.clone(),
            None => self.lanes.iter().map(Lane::log).collect(),
        });
        file.commands.clone_from(&self.imported.commands);
        file.certifications.clone_from(&self.imported.certifications);
        // After a Stop, most lanes may still have the spec from before the latest change.
        if self.amendments.revision > 0 && file.spec.is_some() {
            file.spec = Some(self.plan.spec().to_value());
        }
        file.name = Some(self.name.clone());
        file
    }

    /// Returns whether events arrive as they happen. A stored race's come side by side, whenever its lanes ran.
    pub(super) fn is_watched(&self) -> bool {
        self.number != REPLAYED
    }
}

/// The number of a race that this page did not start.
pub(crate) const REPLAYED: usize = 0;
