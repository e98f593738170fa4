//! The page's one state, and the reducer that changes it. `remote` has the part that concerns agents.

use derby_protocol::wire::Request;
use derby_protocol::{AgentLink, Event, EventKind};
use derby_spec::presets;

use super::action::{Action, Effect};
use super::agent::{Contact, HOME};
use super::choice::Choice;
use super::fragment::{self, Link};
use super::lane::{Lane, Launch};
use super::memory::{self, Recalled};
use super::offer::{Hardware, Offer};
use super::plot::Along;
use super::race::Race;

pub(crate) struct State {
    pub hardware: Hardware,
    pub choice: Choice,
    pub all_at_once: bool,
    pub along: Along,
    pub race: Option<Race>,
    /// Why the latest link or name for an agent was not taken.
    pub add_problem: Option<String>,
    /// The browser would not store something.
    pub forgetful: bool,
    /// The ticked lanes, or `None` for the default ones.
    ticked: Option<Vec<String>>,
    /// With `races`, makes this page's run IDs unique.
    session: String,
    races: usize,
}

impl State {
    pub(crate) fn new(address: String, session: String, has_simd: bool) -> Self {
        Self {
            hardware: Hardware { address, has_simd, webgpu: None, agents: Vec::new() },
            choice: Choice::new(Ok(presets::DEFAULT.spec())),
            all_at_once: false,
            along: Along::Steps,
            race: None,
            add_problem: None,
            forgetful: false,
            ticked: None,
            session,
            races: 0,
        }
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        self.hardware.offers(self.ticked.as_deref().unwrap_or_default())
    }

    pub(crate) fn is_ticked(&self, offer: &Offer) -> bool {
        match &self.ticked {
            Some(lanes) => lanes.contains(&offer.lane),
            None => offer.is_ticked_by_default(),
        }
    }

    pub(crate) fn ticked_offers(&self) -> impl Iterator<Item = Offer> {
        self.offers().into_iter().filter(|offer| self.is_ticked(offer))
    }

    pub(crate) fn is_racing(&self) -> bool {
        self.race.as_ref().is_some_and(Race::is_live)
    }

    /// Also while the only lanes left are those of agents that are out of reach.
    pub(crate) fn can_stop(&self) -> bool {
        self.lanes().any(|lane| !lane.has_ended())
    }

    pub(crate) fn can_start(&self) -> bool {
        !self.is_racing()
            && self.hardware.is_known()
            && self.choice.plan.is_ok()
            && self.ticked_offers().next().is_some()
    }

    pub(crate) fn can_run_again(&self, lane: &Lane) -> bool {
        let mut agents = self.hardware.agents.iter();
        lane.state() == "failed"
            && agents.any(|agent| Some(&*agent.link.address) == lane.agent() && agent.contact == Contact::Connected)
    }

    pub(crate) fn reduce(&mut self, action: Action) -> Vec<Effect> {
        let (had_workers, milestones, mut effects) = (self.worker_runs(), self.milestones(), Vec::new());
        let is_leaving = matches!(action, Action::Leave) && !had_workers.is_empty();
        let (was_racing, is_loading) = (self.is_racing(), matches!(action, Action::OpenLink(_, Some(_))));
        self.apply(action, &mut effects);
        // Before the next lane starts, so that the last one's worker has let go of the processor.
        if self.worker_runs() != had_workers {
            effects.push(Effect::KeepWorkers(self.worker_runs()));
        }
        if let Some(race) = &mut self.race {
            race.launch(&mut effects);
        }
        if is_leaving || !is_loading && self.milestones() != milestones {
            effects.extend(self.race.as_ref().map(memory::keep_race));
        }
        if self.is_racing() != was_racing {
            effects.push(Effect::KeepAwake(!was_racing));
        }
        effects
    }

    fn apply(&mut self, action: Action, effects: &mut Vec<Effect>) {
        match action {
            Action::OpenLink(link, recalled) => self.open_link(*link, recalled, effects),
            Action::ChoosePreset(preset) => {
                self.choice = self.choice.with_preset(preset);
                effects.push(self.fragment());
            }
            Action::ChooseSubset(index) => {
                if let Some(choice) = self.choice.with_subset(index) {
                    self.choice = choice;
                    effects.push(self.fragment());
                }
            }
            Action::ToggleLane(lane) => {
                let ticked = self.offers().into_iter().filter(|offer| self.is_ticked(offer) != (offer.lane == lane));
                self.ticked = Some(ticked.map(|offer| offer.lane).collect());
                effects.push(self.fragment());
            }
            Action::ToggleAllAtOnce => self.all_at_once = !self.all_at_once,
            Action::PlotAlong(along) => self.along = along,
            Action::Start => self.start(effects),
            Action::Stop => self.stop(effects),
            Action::RunAgain { run } => self.run_again(&run),
            Action::SaveRace => effects.extend(self.race.as_ref().map(|race| Effect::SaveFile {
                name: format!("race-{}-{}.json", &self.session[..self.session.len().min(6)], race.number),
                json: race.file().to_json(),
            })),
            Action::Leave => {}
            Action::StorageRefused => self.forgetful = true,
            Action::WebGpuProbed(webgpu) => self.hardware.webgpu = Some(webgpu),
            Action::Agent(action) => self.apply_to_agents(action, effects),
            Action::Downloading { race, fraction } => {
                if let Some(race) = self.downloading_race(race) {
                    race.download = Some(fraction);
                }
            }
            Action::Downloaded { race, failures } => {
                let Some(race) = self.downloading_race(race) else { return };
                race.download = None;
                for (engine, message) in failures {
                    let lanes = race.lanes.iter_mut().filter(|lane| lane.engine() == Some(engine));
                    lanes.for_each(|lane| lane.close(EventKind::failed(&message)));
                }
            }
            Action::WorkerEvent { run, event } => self.record(None, &run, event),
            Action::WorkerEnded { run, closing } => {
                self.lane_mut(None, &run).into_iter().for_each(|lane| lane.close(closing.clone()))
            }
        }
    }

    fn open_link(&mut self, link: Link, recalled: Option<Recalled>, effects: &mut Vec<Effect>) {
        if let Some(recalled) = recalled {
            self.hardware.agents = recalled.agents();
            effects.extend(self.hardware.agents.iter().map(|agent| Effect::Connect(agent.link.clone())));
            // A link to another spec is a fresh start. The earlier runs are still in their agents' lists.
            self.race = recalled
                .race()
                .filter(|race| link.spec.as_ref().is_none_or(|spec| spec.as_ref() == Ok(race.plan.spec())));
        }
        let raced = self.race.as_ref().map(|race| race.plan.spec().clone());
        self.choice = Choice::new(link.spec.unwrap_or_else(|| Ok(raced.unwrap_or_else(|| presets::DEFAULT.spec()))));
        self.ticked = link.lanes;
        if let Some(token) = link.token {
            self.connect(AgentLink::new(&self.hardware.address, token, None), HOME.into(), effects);
        }
    }

    fn start(&mut self, effects: &mut Vec<Effect>) {
        let Some(plan) = self.choice.plan.clone().ok().filter(|_| self.can_start()) else { return };
        // The last race can still have lanes whose agent is out of reach.
        self.stop(effects);
        self.races += 1;
        let lanes = self.ticked_offers().map(|offer| {
            let mut lane = Lane::new(offer.lane, offer.index, self.run_id(offer.index), offer.venue.clone().ok());
            offer.venue.map(drop).unwrap_or_else(|problem| lane.close(EventKind::failed(problem)));
            lane
        });
        let mut race = Race::new(self.races, plan.clone(), lanes.collect());
        let runs: Vec<_> = race.lanes.iter().filter_map(|lane| Some((lane.run.clone(), lane.engine()?))).collect();
        (race.all_at_once, race.download) = (self.all_at_once, (!runs.is_empty()).then_some(0.0));
        if race.download.is_some() {
            effects.push(Effect::Prepare { race: race.number, plan: Box::new(plan), runs });
        }
        self.race = Some(race);
    }

    pub(super) fn stop(&mut self, effects: &mut Vec<Effect>) {
        let Some(race) = &mut self.race else { return };
        (race.stopping, race.download) = (true, None);
        for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
            match lane.agent().map(str::to_owned) {
                _ if lane.launch == Launch::Waiting => lane.close(EventKind::cancelled("Stopped before it started.")),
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

    /// Puts a fresh run in an agent's lane. The agent keeps the old one.
    pub(super) fn run_again(&mut self, run: &str) {
        self.races += 1;
        let id = self.run_id(0);
        let Some(race) = &mut self.race else { return };
        if let Some(lane) = race.lanes.iter_mut().find(|lane| lane.run == run && lane.agent().is_some()) {
            *lane = Lane::new(lane.name.clone(), lane.index, id, lane.venue.clone());
            race.stopping = false;
        }
    }

    /// The runs of one race differ only after the last `-`.
    fn run_id(&self, lane: usize) -> String {
        format!("{}-{}-{lane}", self.session, self.races)
    }

    /// `agent` is who sent it, or `None` for a worker. Nobody can speak for another's lane.
    pub(super) fn record(&mut self, agent: Option<&str>, run: &str, event: Event) {
        let index = self.lanes().position(|lane| lane.run == run && lane.agent() == agent);
        if let Some((race, index)) = self.race.as_mut().zip(index) {
            race.apply(index, event);
        }
    }

    pub(super) fn lane_mut(&mut self, agent: Option<&str>, run: &str) -> Option<&mut Lane> {
        self.race.as_mut()?.lanes.iter_mut().find(|lane| lane.run == run && lane.agent() == agent)
    }

    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.race.iter().flat_map(|race| &race.lanes)
    }

    fn downloading_race(&mut self, number: usize) -> Option<&mut Race> {
        self.race.as_mut().filter(|race| race.number == number && race.download.is_some())
    }

    fn worker_runs(&self) -> Vec<String> {
        self.lanes().filter(|lane| lane.engine().is_some() && !lane.has_ended()).map(|lane| lane.run.clone()).collect()
    }

    /// When these change, the race is worth remembering anew.
    fn milestones(&self) -> Vec<(String, bool, bool)> {
        self.lanes().map(|lane| (lane.run.clone(), lane.launch == Launch::Waiting, lane.has_ended())).collect()
    }

    fn fragment(&self) -> Effect {
        Effect::SetFragment(fragment::write(self.choice.spec(), self.ticked.as_deref()))
    }
}
