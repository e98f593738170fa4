//! A whole page without a browser, on which every feature's tests run.

use derby_protocol::catalogue::Catalogue;
use derby_protocol::race::RaceFile;
use derby_protocol::wire::Request;
use derby_studio::{Answer, FileQuestion, Preview, Question};
use serde_json::{Value, json};

use crate::agents::{Browser, GpuLimits, StoredAgent, WebGpu};
use crate::app::{Action, Link, State, reduce};
use crate::build::BuildAction;
use crate::build::draft::{self, Edit};
use crate::data::DataAction;
use crate::history::Entry;
use crate::race::view::wording;
use crate::race::{Lane, RaceAction, SavedLane};
use crate::room::RoomAction;
use crate::shell::{Effect, Snapshot, StorageKey};
use crate::sweep::SweepAction;

/// The address of the page, and of the agent that served it.
pub(crate) const HOME: &str = "http://127.0.0.1:8728/";

/// A page, driven as the browser would drive it.
pub(crate) struct Page {
    pub state: State,
    /// The effects of the latest action, without those that write to the storage.
    pub effects: Vec<Effect>,
    pub at_load: Vec<Effect>,
    /// The first screen's questions and ticks, and the changes of view, until a test takes them.
    pub staged: Vec<Effect>,
    pub storage: Snapshot,
}

impl Page {
    pub(crate) fn load(link: &str, storage: Snapshot, software_gpu: bool) -> Self {
        Self::load_with(Catalogue::default(), link, storage, software_gpu)
    }

    pub(crate) fn load_with(catalogue: Catalogue, link: &str, storage: Snapshot, software_gpu: bool) -> Self {
        let mut page = Self {
            state: State::new(
                Browser { address: HOME.into(), has_simd: true, is_secure: true, ..Browser::default() },
                catalogue,
                "s".into(),
            ),
            effects: Vec::new(),
            at_load: Vec::new(),
            staged: Vec::new(),
            storage: storage.clone(),
        };
        page.act(Action::OpenLink(Box::new(Link::parse(link)), Some(storage)));
        page.at_load = std::mem::take(&mut page.effects);
        page.act(Action::WebGpuProbed(WebGpu::Adapter {
            name: "GPU".into(),
            software: software_gpu,
            timestamps: true,
            limits: GpuLimits { buffer_bytes: Some(1 << 30), host_bytes: Some(8 << 30) },
        }));
        page
    }

    pub(crate) fn open(link: &str, software_gpu: bool, same_machine: bool) -> Self {
        let mut page = Self::load(&format!("{link}&token=abc"), Snapshot::default(), software_gpu);
        assert!(!page.can_start(), "the agent's lanes are not known yet");
        page.welcome(same_machine);
        page
    }

    pub(crate) fn reload(mut self) -> Self {
        self.act(Action::Leave);
        Self::load_with(self.state.catalogue, &self.state.address, self.storage, true)
    }

    /// Lets a reloaded page take its lanes up, as `io` would if no other tab has them.
    pub(crate) fn take_up(&mut self, saved: Vec<SavedLane>) {
        self.act(Action::Race(RaceAction::Restored(saved)));
        let effects = std::mem::take(&mut self.effects);
        self.download();
        self.effects.splice(..0, effects);
    }

    pub(crate) fn download(&mut self) {
        let race = self.state.race.current.as_ref().unwrap().number;
        self.act(Action::Race(RaceAction::Downloaded { race, failures: Vec::new() }));
    }

    /// Has a lane's run hand over a checkpoint of its present step, and returns what IndexedDB then has of the lane.
    pub(crate) fn checkpoint(&mut self, lane: usize) -> SavedLane {
        let lane = &self.lanes()[lane];
        let (run, step) = (lane.run.clone(), lane.record.losses.len());
        let digest = format!("at {step}");
        let saved = SavedLane {
            first_run: lane.first_run().into(),
            run: run.clone(),
            splice: lane.splice,
            events: lane.events.clone(),
            checkpoint: Some(digest.clone()),
            step,
            snapshots: lane.snapshots().iter().map(|snapshot| snapshot.digest.clone()).collect(),
        };
        self.act(Action::Race(RaceAction::Checkpointed { run, step, digest }));
        saved
    }

    /// Opens a link beside this page, which stays open.
    pub(crate) fn new_tab(&self, link: &str) -> Self {
        Self::load_with(self.state.catalogue.clone(), link, Snapshot { own: Vec::new(), ..self.storage.clone() }, true)
    }

    /// Opens a link in this tab, which changes only the address's fragment.
    pub(crate) fn follow(&mut self, link: &str) {
        self.act(Action::OpenLink(Box::new(Link::parse(link)), None));
    }

    pub(crate) fn act(&mut self, action: Action) {
        self.effects.clear();
        for effect in reduce(&mut self.state, action) {
            match effect {
                Effect::StoreAgent(link, name) => {
                    self.storage.agents = Some(StoredAgent::insert(self.storage.agents.as_deref(), &link, name))
                }
                Effect::DeleteAgent(address) => {
                    self.storage.agents = Some(StoredAgent::remove(self.storage.agents.as_deref(), &address))
                }
                Effect::StoreText(StorageKey::Speeds, values) => self.storage.speeds = values.into_iter().next(),
                Effect::StoreText(StorageKey::Workers, values) => self.storage.workers = values.into_iter().next(),
                Effect::StoreText(StorageKey::Sweep, values) => self.storage.sweep = values.into_iter().next(),
                Effect::StoreText(StorageKey::Lab(_), values) => self.storage.lab = values,
                Effect::StoreText(key, values) => {
                    let place = if key == StorageKey::Race { &mut self.storage.race } else { &mut self.storage.work };
                    *place = values.into_iter().next();
                    self.storage.own.push(key);
                }
                Effect::Ask(Question::Gallery { .. } | Question::Look(..), _)
                | Effect::TickStage
                | Effect::ShowView { .. } => self.staged.push(effect),
                other => self.effects.push(other),
            }
        }
    }

    pub(crate) fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        self.act(Action::Build(BuildAction::Edit(Edit::Set(pointer.into(), value.into()))));
    }

    pub(crate) fn notice(&self) -> &str {
        self.state.shell.notice.as_ref().map_or("", |notice| &notice.text)
    }

    /// Returns the race that the latest action has put into the history, with its ID.
    pub(crate) fn stored_race(&self) -> Option<(String, RaceFile)> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::StoreRace(id, race) => Some((id.clone(), (**race).clone())),
            _ => None,
        })
    }

    /// Runs the first lane to its end, and lists the race in the history as `io` would.
    pub(crate) fn complete(&mut self) -> (Entry, RaceFile) {
        self.download();
        let spec = self.state.race.current.as_ref().unwrap().plan.spec().to_value();
        self.emit(0, json!({"type": "started", "spec": spec}));
        self.emit(0, json!({"type": "progress", "losses": [1, 1], "samples": 320, "train_seconds": 2}));
        self.emit(0, json!({"type": "evaluated", "correct": 9, "total": 10}));
        self.finish(0);
        let (id, race) = self.stored_race().unwrap();
        let entry = Entry::new(id, &race, 1.0);
        let entries = self.state.history.entries.iter().cloned().chain([entry.clone()]).collect();
        self.act(Action::Listed(entries, Vec::new()));
        (entry, race)
    }

    pub(crate) fn sent(&self) -> Vec<Request> {
        self.effects
            .iter()
            .filter_map(|effect| if let Effect::Send(_, request) = effect { Some(request.clone()) } else { None })
            .collect()
    }

    pub(crate) fn hear(&mut self, agent: &str, reply: Value) {
        self.act(Action::Replied { agent: agent.into(), reply: serde_json::from_value(reply).unwrap() });
    }

    pub(crate) fn lose(&mut self, agent: &str) {
        self.act(Action::SocketClosed { agent: agent.into() });
    }

    pub(crate) fn welcome(&mut self, same_machine: bool) {
        self.welcome_from(HOME, "h", same_machine, &[("cpu", "h")]);
    }

    /// Has an agent welcome the page. Each device comes with its host.
    pub(crate) fn welcome_from(&mut self, agent: &str, host: &str, same_machine: bool, devices: &[(&str, &str)]) {
        let devices: Vec<_> =
            devices.iter().map(|(id, host)| json!({"id": id, "host": host, "hardware": "cpu"})).collect();
        self.hear(agent, json!({"type": "welcome", "version": 1, "name": host, "host": host, "same_machine": same_machine, "devices": devices}));
    }

    pub(crate) fn start(&mut self) {
        self.act(Action::Race(RaceAction::Start));
        let effects = std::mem::take(&mut self.effects);
        self.download();
        self.effects.extend(effects);
    }

    pub(crate) fn lanes(&self) -> &[Lane] {
        &self.state.race.current.as_ref().unwrap().lanes
    }

    pub(crate) fn states(&self) -> Vec<&str> {
        self.lanes().iter().map(|lane| lane.state().name()).collect()
    }

    /// Has a lane's run send an event. After the last lane comes the run to which one is moving.
    pub(crate) fn emit(&mut self, lane: usize, mut event: Value) {
        let lane = self.state.races().lanes().nth(lane).unwrap();
        event["seq"] = lane.next_seq().into();
        match (lane.agent().map(str::to_owned), lane.run.clone()) {
            (Some(agent), run) => self.hear(&agent, json!({"type": "event", "run": run, "event": event})),
            (None, run) => {
                self.act(Action::Race(RaceAction::WorkerEvent { run, event: serde_json::from_value(event).unwrap() }))
            }
        }
    }

    pub(crate) fn train(&mut self, lane: usize, digest: &str, loss: f32, seconds: f64) {
        self.emit(lane, json!({"type": "started", "spec_digest": digest}));
        self.emit(lane, json!({"type": "progress", "losses": vec![loss; 5], "samples": 320, "train_seconds": seconds}));
    }

    pub(crate) fn finish(&mut self, lane: usize) {
        self.emit(lane, json!({"type": "finished"}));
    }

    pub(crate) fn ranking(&self) -> Vec<&str> {
        self.state.race.current.as_ref().unwrap().ranking().iter().map(|lane| lane.name.as_str()).collect()
    }

    pub(crate) fn at_the_door(link: &str) -> Self {
        let mut page = Self::load(link, Snapshot::default(), true);
        page.state.catalogue.workshop = true;
        page.act(Action::Room(RoomAction::Join { code: " bcd-fgh".into(), nickname: "Fox".into() }));
        page
    }

    pub(crate) fn in_the_room(link: &str) -> Self {
        let mut page = Self::at_the_door(link);
        page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant", "devices": [{"id": "cpu"}]}));
        page
    }

    pub(crate) fn see(&mut self, mut room: Value) {
        room["type"] = "room".into();
        room["me"] = json!({"nickname": "Fox"});
        self.hear(HOME, room);
    }

    /// Picks a data set's file and takes the set. Returns its digest.
    pub(crate) fn bring_set(&mut self, file: &str, digit: char) -> String {
        let digest = digit.to_string().repeat(64);
        let source =
            serde_json::from_value(json!({"digest": digest, "train": 100, "test": 10, "classes": 10})).unwrap();
        let preview = Preview {
            source,
            classes: Vec::new(),
            highest_label: String::new(),
            notes: Vec::new(),
            details: Default::default(),
        };
        self.act(Action::Data(DataAction::Picked(file.into())));
        self.act(Action::Answered(
            Question::File(FileQuestion::ImportData(Default::default())),
            Ok(Answer::Data(preview)),
        ));
        assert_eq!(self.effects, [Effect::ScrollTo("preview")]);
        self.act(Action::Data(DataAction::Keep));
        digest
    }

    /// Returns whether Start can be pressed.
    pub(crate) fn can_start(&self) -> bool {
        self.state.races().can_start() && self.state.build.plan.is_ok()
    }

    /// Starts a sweep over three learning rates.
    pub(crate) fn sweep(&mut self) {
        self.act(Action::Sweep(SweepAction::Type("0.1 0.2 0.3".into())));
        self.act(Action::Sweep(SweepAction::Run));
    }

    pub(crate) fn race_name(&self) -> &str {
        &self.state.race.current.as_ref().unwrap().name
    }

    /// Returns the sentence under a lane's track.
    pub(crate) fn lane_says(&self, lane: usize) -> String {
        wording::lane(self.state.races(), self.state.race.current.as_ref().unwrap(), &self.lanes()[lane])
    }
}

/// Returns a site's catalogue with two lessons, `rates` and `other`, of two runs each.
pub(crate) fn catalogue() -> Catalogue {
    let run = |name: &str, lr: f64| {
        let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 10}]);
        let optimizer = json!({"type": "sgd", "lr": lr});
        let spec = json!({"name": name, "layers": layers, "optimizer": optimizer, "batch_size": 50, "epochs": 1});
        json!([name, draft::plan_of(&spec).unwrap().spec().to_value()])
    };
    let guess = json!({"question": "Which?", "measure": "accuracy", "pick": "highest"});
    let lesson = |id| json!({"id": id, "runs": [run("Rate 0.1", 0.1), run("Rate 10", 10.0)], "guess": guess});
    serde_json::from_value(json!({"lessons": [lesson("rates"), lesson("other")]})).unwrap()
}
