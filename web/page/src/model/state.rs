//! The page's one state, and the reducer that changes it.

use derby_protocol::wire::{Reason, Reply, Request, Welcome};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use derby_spec::presets::{self, Preset};

use super::choice::Choice;
use super::fragment::{self, Link};
use super::lane::Lane;
use super::offer::{AgentStatus, BrowserEngine, Hardware, Offer, Place, WebGpu};
use super::plot::Along;
use super::race::Race;

pub(crate) enum Action {
    OpenLink(Box<Link>),
    ChoosePreset(Preset),
    ChooseSubset(usize),
    ToggleLane(String),
    ToggleAllAtOnce,
    PlotAlong(Along),
    Start,
    Stop,
    WebGpuProbed(WebGpu),
    AgentDialled,
    AgentReplied(Reply),
    AgentLost,
    Downloading {
        race: usize,
        fraction: f64,
    },
    /// With the engines that lack a file, and why.
    Downloaded {
        race: usize,
        failures: Vec<(BrowserEngine, String)>,
    },
    WorkerEvent {
        run: String,
        event: Event,
    },
    /// The worker cannot close its own run.
    WorkerEnded {
        run: String,
        closing: EventKind,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Opens a worker for each run, and fetches what they need.
    Prepare {
        race: usize,
        plan: Box<Plan>,
        runs: Vec<(String, BrowserEngine)>,
    },
    Launch {
        run: String,
        engine: BrowserEngine,
        plan: Box<Plan>,
        device: Device,
    },
    StopWorker {
        run: String,
    },
    /// Terminates every worker but those of these runs.
    KeepWorkers(Vec<String>),
    Send(Request),
    SetFragment(String),
    KeepAwake(bool),
}

pub(crate) struct State {
    pub hardware: Hardware,
    pub choice: Choice,
    pub all_at_once: bool,
    pub along: Along,
    pub race: Option<Race>,
    /// The ticked lanes, or `None` for the default ones.
    ticked: Option<Vec<String>>,
    /// Makes this page's run IDs unique.
    session: String,
    /// Runs to cancel when the agent is back.
    abandoned: Vec<String>,
}

impl State {
    pub(crate) fn new(session: String, has_simd: bool) -> Self {
        Self {
            hardware: Hardware { has_simd, webgpu: None, agent: AgentStatus::Absent, welcome: Welcome::default() },
            choice: Choice::new(Ok(presets::DEFAULT.spec())),
            all_at_once: false,
            along: Along::Steps,
            race: None,
            ticked: None,
            session,
            abandoned: Vec::new(),
        }
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        self.hardware.offers(self.ticked.as_deref().unwrap_or_default())
    }

    pub(crate) fn is_ticked(&self, offer: &Offer) -> bool {
        match &self.ticked {
            Some(lanes) => lanes.contains(&offer.lane),
            None => offer.venue.as_ref().is_ok_and(|venue| !venue.device.software),
        }
    }

    pub(crate) fn ticked_offers(&self) -> impl Iterator<Item = Offer> {
        self.offers().into_iter().filter(|offer| self.is_ticked(offer))
    }

    pub(crate) fn is_racing(&self) -> bool {
        self.race.as_ref().is_some_and(Race::is_live)
    }

    pub(crate) fn can_start(&self) -> bool {
        !self.is_racing()
            && self.hardware.is_known()
            && self.choice.plan.is_ok()
            && self.ticked_offers().next().is_some()
    }

    pub(crate) fn reduce(&mut self, action: Action) -> Vec<Effect> {
        let (was_racing, had_workers, mut effects) = (self.is_racing(), self.worker_runs(), Vec::new());
        self.apply(action, &mut effects);
        // Before the next lane starts, so that the last one's worker has let go of the processor.
        if self.worker_runs() != had_workers {
            effects.push(Effect::KeepWorkers(self.worker_runs()));
        }
        if let Some(race) = &mut self.race {
            race.launch(&mut effects);
        }
        if self.is_racing() != was_racing {
            effects.push(Effect::KeepAwake(!was_racing));
        }
        effects
    }

    fn apply(&mut self, action: Action, effects: &mut Vec<Effect>) {
        match action {
            Action::OpenLink(link) => {
                self.choice = Choice::new(link.spec.unwrap_or_else(|| Ok(presets::DEFAULT.spec())));
                self.ticked = link.lanes;
            }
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
            Action::WebGpuProbed(webgpu) => self.hardware.webgpu = Some(webgpu),
            Action::AgentDialled => self.lose_agent(AgentStatus::Connecting, effects),
            Action::AgentReplied(reply) => self.hear_agent(reply, effects),
            Action::AgentLost if matches!(self.hardware.agent, AgentStatus::Refused(_)) => {}
            Action::AgentLost => self.lose_agent(AgentStatus::Unreachable, effects),
            Action::Downloading { race, fraction } => {
                if let Some(race) = self.downloading_race(race) {
                    race.download = Some(fraction);
                }
            }
            Action::Downloaded { race, failures } => {
                let Some(race) = self.downloading_race(race) else { return };
                race.download = None;
                for (engine, message) in failures {
                    let lanes = race.lanes.iter_mut().filter(|lane| lane.place() == Some(Place::Browser(engine)));
                    lanes.for_each(|lane| lane.close(EventKind::failed(&message)));
                }
            }
            Action::WorkerEvent { run, event } => self.record(&run, event),
            Action::WorkerEnded { run, closing } => self.close(&run, closing),
        }
    }

    fn start(&mut self, effects: &mut Vec<Effect>) {
        let Some(plan) = self.choice.plan.clone().ok().filter(|_| self.can_start()) else { return };
        // The last race can still have lanes whose agent is out of reach.
        self.stop(effects);
        let number = self.race.as_ref().map_or(0, |race| race.number + 1);
        let lane = |offer: Offer| {
            let run = format!("{}-{number}-{}", self.session, offer.index);
            Lane::new(offer, run)
        };
        let lanes: Vec<_> = self.ticked_offers().map(lane).collect();
        let runs: Vec<_> = lanes.iter().filter_map(in_worker).collect();
        let download = (!runs.is_empty()).then_some(0.0);
        if download.is_some() {
            effects.push(Effect::Prepare { race: number, plan: Box::new(plan.clone()), runs });
        }
        self.race = Some(Race { number, plan, lanes, all_at_once: self.all_at_once, download, stopping: false });
    }

    fn stop(&mut self, effects: &mut Vec<Effect>) {
        let Some(race) = &mut self.race else { return };
        (race.stopping, race.download) = (true, None);
        for lane in race.lanes.iter_mut().filter(|lane| !lane.has_ended()) {
            if !lane.launched {
                lane.close(EventKind::cancelled("Stopped before it started."));
            } else if lane.disconnected {
                lane.close(EventKind::cancelled("Stopped while the agent was out of reach."));
                self.abandoned.push(lane.run.clone());
            } else if lane.place() == Some(Place::Agent) {
                effects.push(Effect::Send(Request::cancel(&lane.run)));
            } else {
                effects.push(Effect::StopWorker { run: lane.run.clone() });
            }
        }
    }

    fn hear_agent(&mut self, reply: Reply, effects: &mut Vec<Effect>) {
        match reply {
            Reply::Welcome(welcome) => {
                (self.hardware.agent, self.hardware.welcome) = (AgentStatus::Connected, welcome);
                effects.extend(self.abandoned.drain(..).map(|run| Effect::Send(Request::cancel(run))));
                for lane in self.open_agent_lanes() {
                    lane.disconnected = false;
                    if lane.launched {
                        effects.push(Effect::Send(Request::subscribe(&lane.run, lane.record.next_seq)));
                    }
                }
            }
            Reply::Event { run, event, .. } => self.record(&run, event),
            Reply::Refused(refusal) => match refusal.run {
                Some(run) => self.close(&run, EventKind::failed(refusal.message)),
                None if matches!(refusal.reason, Reason::Token | Reason::Version) => {
                    self.lose_agent(AgentStatus::Refused(refusal.message), effects);
                }
                None => {}
            },
            _ => {}
        }
    }

    fn lose_agent(&mut self, status: AgentStatus, effects: &mut Vec<Effect>) {
        self.hardware.agent = status;
        self.open_agent_lanes().for_each(|lane| lane.disconnected = true);
        if self.race.as_ref().is_some_and(|race| race.stopping) {
            self.stop(effects);
        }
    }

    fn record(&mut self, run: &str, event: Event) {
        if let Some(race) = &mut self.race {
            race.apply(run, event);
        }
    }

    fn close(&mut self, run: &str, closing: EventKind) {
        if let Some(lane) = self.race.as_mut().and_then(|race| race.lane_mut(run)) {
            lane.close(closing);
        }
    }

    fn downloading_race(&mut self, number: usize) -> Option<&mut Race> {
        self.race.as_mut().filter(|race| race.number == number && race.download.is_some())
    }

    fn open_agent_lanes(&mut self) -> impl Iterator<Item = &mut Lane> {
        let lanes = self.race.iter_mut().flat_map(|race| &mut race.lanes);
        lanes.filter(|lane| lane.place() == Some(Place::Agent) && !lane.has_ended())
    }

    fn worker_runs(&self) -> Vec<String> {
        self.race.iter().flat_map(|race| &race.lanes).filter_map(in_worker).map(|(run, _)| run).collect()
    }

    fn fragment(&self) -> Effect {
        Effect::SetFragment(fragment::write(self.choice.spec(), self.ticked.as_deref()))
    }
}

/// The run and the engine of a lane that needs a worker.
fn in_worker(lane: &Lane) -> Option<(String, BrowserEngine)> {
    match lane.place()? {
        Place::Browser(engine) if !lane.has_ended() => Some((lane.run.clone(), engine)),
        _ => None,
    }
}
