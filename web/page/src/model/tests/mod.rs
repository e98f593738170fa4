//! The reducer, driven as the browser would drive it.

mod agents;
mod drawings;
mod editing;
mod keeping;
mod links_and_plots;
mod races;
mod rooms;

use derby_protocol::wire::Request;
use serde_json::{Value, json};

use super::action::{Action, AgentAction, Effect};
use super::fragment::Link;
use super::lane::Lane;
use super::memory::{Recalled, Slot};
use super::offer::{Hardware, WebGpu};
use super::state::State;

const HOME: &str = "http://127.0.0.1:8728/";
const ALL_LANES: &str = "#lanes=browser/cpu,browser/burn,agent/cpu";

struct Page {
    state: State,
    /// Of the latest action.
    effects: Vec<Effect>,
    storage: Recalled,
}

impl Page {
    fn load(link: &str, storage: Recalled, software_gpu: bool) -> Self {
        let mut page = Self {
            state: State::new(
                Hardware { address: HOME.into(), has_simd: true, is_secure: true, ..Hardware::default() },
                Default::default(),
                "s".into(),
            ),
            effects: Vec::new(),
            storage: Recalled::default(),
        };
        page.act(Action::OpenLink(Box::new(Link::parse(link)), Some(storage)));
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

    fn act(&mut self, action: Action) {
        self.effects = self.state.reduce(action);
        for effect in &self.effects {
            match effect {
                Effect::Remember(Slot::Agents, values) => self.storage.agents = values.first().cloned(),
                Effect::Remember(Slot::Race, values) => self.storage.race = values.first().cloned(),
                _ => {}
            }
        }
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
