//! The reducer, driven as the browser would drive it.

mod agents;
mod drawings;
mod editing;
mod keeping;
mod lessons;
mod links_and_plots;
mod losing;
mod races;
mod rooms;
mod sets_and_weights;
mod tabs;
mod wording;

use derby_protocol::catalogue::Catalogue;
use derby_protocol::race::RaceFile;
use derby_protocol::wire::Request;
use serde_json::{Value, json};

use super::action::{Action, AgentAction, Effect};
use super::draft::Edit;
use super::entry::Entry;
use super::fragment::Link;
use super::lane::Lane;
use super::memory::{KeptAgent, Recalled, Slot};
use super::offer::{Hardware, WebGpu};
use super::state::State;

const HOME: &str = "http://127.0.0.1:8728/";
const ALL_LANES: &str = "#lanes=browser/cpu,browser/burn,agent/cpu";

struct Page {
    state: State,
    /// Of the latest action, without those that write to the storage.
    effects: Vec<Effect>,
    at_load: Vec<Effect>,
    storage: Recalled,
}

impl Page {
    fn load(link: &str, storage: Recalled, software_gpu: bool) -> Self {
        Self::load_with(Catalogue::default(), link, storage, software_gpu)
    }

    fn load_with(catalogue: Catalogue, link: &str, storage: Recalled, software_gpu: bool) -> Self {
        let mut page = Self {
            state: State::new(
                Hardware { address: HOME.into(), has_simd: true, is_secure: true, ..Hardware::default() },
                catalogue,
                "s".into(),
            ),
            effects: Vec::new(),
            at_load: Vec::new(),
            storage: storage.clone(),
        };
        page.act(Action::OpenLink(Box::new(Link::parse(link)), Some(storage)));
        page.at_load = std::mem::take(&mut page.effects);
        page.act(Action::WebGpuProbed(WebGpu::Adapter {
            name: "GPU".into(),
            software: software_gpu,
            timestamps: true,
        }));
        page
    }

    fn open(link: &str, software_gpu: bool, same_machine: bool) -> Self {
        let mut page = Self::load(&format!("{link}&token=abc"), Recalled::default(), software_gpu);
        assert!(!page.state.can_start(), "the agent's lanes are not known yet");
        page.welcome(same_machine);
        page
    }

    fn reload(mut self) -> Self {
        self.act(Action::Leave);
        Self::load_with(self.state.catalogue, &self.state.address, self.storage, true)
    }

    /// Opens a link beside this page, which stays open.
    fn new_tab(&self, link: &str) -> Self {
        Self::load_with(self.state.catalogue.clone(), link, Recalled { own: Vec::new(), ..self.storage.clone() }, true)
    }

    /// Opens a link in this tab, which changes only the address's fragment.
    fn follow(&mut self, link: &str) {
        self.act(Action::OpenLink(Box::new(Link::parse(link)), None));
    }

    fn act(&mut self, action: Action) {
        self.effects.clear();
        for effect in self.state.reduce(action) {
            match effect {
                Effect::RememberAgent(address, agent) => {
                    self.storage.agents = Some(KeptAgent::update(self.storage.agents.as_deref(), &address, agent))
                }
                Effect::Remember(slot, values) => {
                    let place = if slot == Slot::Race { &mut self.storage.race } else { &mut self.storage.work };
                    *place = values.into_iter().next();
                    self.storage.own.push(slot);
                }
                other => self.effects.push(other),
            }
        }
    }

    fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        self.act(Action::Edit(Edit::Set(pointer.into(), value.into())));
    }

    fn notice(&self) -> &str {
        self.state.notice.as_ref().map_or("", |notice| &notice.text)
    }

    /// The race that the latest action has put into the history, with its ID.
    fn kept(&self) -> Option<(String, RaceFile)> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::KeepRace(id, race) => Some((id.clone(), (**race).clone())),
            _ => None,
        })
    }

    /// Runs the first lane to its end, and lists the race in the history as `io` would.
    fn complete(&mut self) -> (Entry, RaceFile) {
        self.act(Action::Downloaded { race: self.state.race.as_ref().unwrap().number, failures: Vec::new() });
        let spec = self.state.race.as_ref().unwrap().plan.spec().to_value();
        self.emit(0, json!({"type": "started", "spec": spec}));
        self.emit(0, json!({"type": "progress", "losses": [1, 1], "samples": 320, "train_seconds": 2}));
        self.emit(0, json!({"type": "evaluated", "correct": 9, "total": 10}));
        self.finish(0);
        let (id, race) = self.kept().unwrap();
        let entry = Entry::new(id, &race, 1.0);
        let entries = self.state.history.entries.iter().cloned().chain([entry.clone()]).collect();
        self.act(Action::Unshelved(entries, Vec::new()));
        (entry, race)
    }

    fn sent(&self) -> Vec<Request> {
        self.effects
            .iter()
            .filter_map(|effect| if let Effect::Send(_, request) = effect { Some(request.clone()) } else { None })
            .collect()
    }

    fn hear(&mut self, agent: &str, reply: Value) {
        self.act(Action::Agent(AgentAction::Replied {
            agent: agent.into(),
            reply: serde_json::from_value(reply).unwrap(),
        }));
    }

    fn lose(&mut self, agent: &str) {
        self.act(Action::Agent(AgentAction::Lost { agent: agent.into() }));
    }

    fn welcome(&mut self, same_machine: bool) {
        self.welcome_from(HOME, "h", same_machine, &[("cpu", "h")]);
    }

    /// Each device comes with its host.
    fn welcome_from(&mut self, agent: &str, host: &str, same_machine: bool, devices: &[(&str, &str)]) {
        let devices: Vec<_> =
            devices.iter().map(|(id, host)| json!({"id": id, "host": host, "hardware": "cpu"})).collect();
        self.hear(agent, json!({"type": "welcome", "version": 1, "name": host, "host": host, "same_machine": same_machine, "devices": devices}));
    }

    fn start(&mut self) {
        self.act(Action::Start);
        let effects = std::mem::take(&mut self.effects);
        self.act(Action::Downloaded { race: self.state.race.as_ref().unwrap().number, failures: Vec::new() });
        self.effects.extend(effects);
    }

    fn lanes(&self) -> &[Lane] {
        &self.state.race.as_ref().unwrap().lanes
    }

    fn states(&self) -> Vec<&str> {
        self.lanes().iter().map(Lane::state).collect()
    }

    fn emit(&mut self, lane: usize, mut event: Value) {
        let lane = &self.lanes()[lane];
        event["seq"] = lane.record.next_seq.into();
        match (lane.agent().map(str::to_owned), lane.run.clone()) {
            (Some(agent), run) => self.hear(&agent, json!({"type": "event", "run": run, "event": event})),
            (None, run) => self.act(Action::WorkerEvent { run, event: serde_json::from_value(event).unwrap() }),
        }
    }

    fn train(&mut self, lane: usize, digest: &str, loss: f32, seconds: f64) {
        self.emit(lane, json!({"type": "started", "spec_digest": digest}));
        self.emit(lane, json!({"type": "progress", "losses": vec![loss; 5], "samples": 320, "train_seconds": seconds}));
    }

    fn finish(&mut self, lane: usize) {
        self.emit(lane, json!({"type": "finished"}));
    }

    fn ranking(&self) -> Vec<&str> {
        self.state.race.as_ref().unwrap().ranking().iter().map(|lane| lane.name.as_str()).collect()
    }
}
