//! Holds the state, outside Yew: a race must go on in a hidden tab, whether or not anything is drawn.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use derby_protocol::AgentLink;
use derby_protocol::wire::{Reply, Request};
use derby_spec::Plan;
use derby_studio::Question;
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::Callback;

use super::blobs::Blobs;
use super::checkpoints::Checkpoints;
use super::collector::Collector;
use super::downloads::Downloads;
use super::exports::Exports;
use super::js::{page_address, random_id, window};
use super::picker::Picker;
use super::platform::Platform;
use super::records::Records;
use super::socket::{Socket, Sockets};
use super::studio::Studio;
use super::workers::{Checkpoint, Workers};
use super::{address, clicks, reports, storage, transfers};
use crate::agents::{AgentAction, Browser, StoredAgent, WebGpu};
use crate::app::{self, Action, FileKind, State};
use crate::build::draft;
use crate::race::{Race, RaceAction, TICK_MS};
use crate::shell::{BrowserEngine, Effect, StorageArea, StorageKey};
use crate::stage::{self, StageAction};

/// The least time between two frames that draw a stream of events.
const DRAW_MS: u32 = 80;

/// The same time while a lane is timed on all of this machine's cores, from which each frame takes its share.
const SPARING_DRAW_MS: u32 = 600;

/// How long an agent's run has to stop by itself, and to hand over its weights.
const STOP_GRACE_MS: u32 = 5000;

/// How long a run waits for its checkpoint to be stored. A database that hangs must not end the training.
const SAVE_PATIENCE_MS: u32 = 10_000;

/// Runs the page: it gives each action to the reducer, carries out the effects, and has the result drawn.
pub(crate) struct Runtime {
    state: RefCell<State>,
    /// The actions that effects have dispatched. They wait here, so that each action's effects run in order.
    pending: RefCell<VecDeque<Action>>,
    reducing: Cell<bool>,
    draw: RefCell<Callback<()>>,
    draw_is_due: Cell<bool>,
    /// Whether the page shows the present state, so that a frame which is due can be left out.
    is_drawn: Cell<bool>,
    dispatch: Callback<Action>,
    platform: Platform,
    blobs: Rc<Blobs>,
    checkpoints: Rc<Checkpoints>,
    collector: Collector,
    downloads: Rc<Downloads>,
    exports: Exports,
    picker: Rc<Picker>,
    records: Records,
    sockets: Rc<Sockets>,
    studio: Rc<Studio>,
    workers: Workers,
}

impl PartialEq for Runtime {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Runtime {
    /// Opens the page's link, and begins to listen to the browser.
    pub(crate) fn start(platform: Platform) -> Result<Rc<Self>, JsError> {
        let downloads = Downloads::new(serde_json::from_str(&platform.manifest())?, platform.database());
        let runtime = Rc::new_cyclic(|runtime| Self::new(runtime.clone(), platform, Rc::new(downloads)));
        runtime.dispatch(Action::OpenLink(address::read(), Some(storage::snapshot())));
        runtime.listen("hashchange", |runtime, _| runtime.dispatch(address::changed()));
        runtime.listen("pagehide", |runtime, _| runtime.dispatch(Action::Leave));
        runtime.listen("storage", |runtime, event| {
            if storage::is_about(event, StorageKey::Agents) {
                let stored = StoredAgent::list(storage::read(StorageKey::Agents).as_deref());
                runtime.dispatch(Action::Agent(AgentAction::Listed(stored)));
            }
        });
        clicks::ignore_repeats();
        runtime.picker.take_drops();
        spawn_local(Rc::clone(&runtime).probe_webgpu());
        spawn_local(Rc::clone(&runtime).read_database());
        Ok(runtime)
    }

    fn new(itself: Weak<Self>, platform: Platform, downloads: Rc<Downloads>) -> Self {
        let saver = itself.clone();
        let save = Callback::from(move |checkpoint| {
            saver.upgrade().expect_throw("the runtime outlives the page").save(checkpoint)
        });
        let dispatch = Callback::from(move |action| {
            itself.upgrade().expect_throw("the runtime outlives the page").dispatch(action)
        });
        let browser = Browser {
            address: page_address(),
            has_simd: platform.has_simd(),
            has_relaxed_simd: platform.has_relaxed_simd(),
            is_secure: window().is_secure_context(),
            computer: platform.computer(),
            cores: platform.cores(),
            ..Browser::default()
        };
        // Without its catalogue the page still races.
        let catalogue = serde_json::from_str(&platform.catalogue()).unwrap_or_default();
        let sockets = Rc::new(Sockets::default());
        let blobs = Rc::new(Blobs::new(platform.database(), Rc::clone(&sockets), dispatch.clone()));
        let collector = Collector { platform: platform.clone(), blobs: Rc::clone(&blobs), dispatch: dispatch.clone() };
        let picker = Rc::new(Picker::new(platform.clone(), collector.clone(), dispatch.clone()));
        let studio = Studio {
            platform: platform.clone(),
            blobs: Rc::clone(&blobs),
            downloads: Rc::clone(&downloads),
            sockets: Rc::clone(&sockets),
            picker: Rc::clone(&picker),
            dispatch: dispatch.clone(),
            pack: RefCell::default(),
        };
        let mut state = State::new(browser, catalogue, random_id());
        state.stage.show_mnist(downloads.manifest.gallery());
        Self {
            state: RefCell::new(state),
            pending: RefCell::default(),
            reducing: Cell::new(false),
            draw: RefCell::default(),
            draw_is_due: Cell::new(false),
            is_drawn: Cell::new(false),
            exports: Exports { platform: platform.clone(), dispatch: dispatch.clone() },
            records: Records { platform: platform.clone(), blobs: Rc::clone(&blobs), dispatch: dispatch.clone() },
            studio: Rc::new(studio),
            workers: Workers::new(dispatch.reform(Action::Race), save, Rc::clone(&blobs)),
            checkpoints: Checkpoints::new(platform.clone(), Rc::clone(&blobs), dispatch.clone()),
            dispatch,
            platform,
            blobs,
            collector,
            downloads,
            picker,
            sockets,
        }
    }

    pub(crate) fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// Calls `draw` now, and whenever the page is to be drawn again.
    pub(crate) fn on_change(&self, draw: Callback<()>) {
        draw.emit(());
        self.draw.replace(draw);
    }

    /// Takes the files of a file input's change.
    pub(crate) fn pick_files(&self, event: &web_sys::Event, kind: FileKind) {
        self.picker.pick(event, Some(kind));
    }

    pub(crate) fn dispatch(self: &Rc<Self>, action: Action) {
        let is_streaming = self.is_streaming(&action);
        self.pending.borrow_mut().push_back(action);
        if self.reducing.replace(true) {
            return;
        }
        let mut had_effects = false;
        while let Some(action) = self.next_action() {
            let effects = app::reduce(&mut self.state.borrow_mut(), action);
            self.blobs.snapshots.follow(self.state().race.current.as_ref().map_or(&[], |race| &race.lanes));
            self.checkpoints.follow(self.state().race.current.as_ref());
            had_effects |=
                effects.iter().any(|effect| !matches!(effect, Effect::TickStage | Effect::Ask(Question::Look(..), _)));
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
        self.reducing.set(false);
        if had_effects || !is_streaming {
            self.is_drawn.set(true);
            self.draw.borrow().emit(());
            return;
        }
        self.is_drawn.set(false);
        if !self.draw_is_due.replace(true) {
            let runtime = Rc::clone(self);
            let draw = move || {
                runtime.draw_is_due.set(false);
                if !runtime.is_drawn.replace(true) {
                    runtime.draw.borrow().emit(());
                }
            };
            Timeout::new(if self.state().races().needs_every_core() { SPARING_DRAW_MS } else { DRAW_MS }, draw)
                .forget();
        }
    }

    /// Returns whether an action is one of a quick succession, which need not each be drawn.
    fn is_streaming(&self, action: &Action) -> bool {
        match action {
            // A user is waiting to see that a lane has paused or taken its step.
            Action::Replied { .. } if self.state().race.current.as_ref().is_some_and(Race::looks_paused) => false,
            Action::Replied { reply, .. } => matches!(**reply, Reply::Event { .. } | Reply::Status(_) | Reply::Room(_)),
            // A lane's first loss is what its user is waiting for.
            Action::Race(RaceAction::WorkerEvent { event, .. }) => event.seq >= 2,
            Action::Race(RaceAction::Downloading { .. }) | Action::Agent(AgentAction::Uploading { .. }) => true,
            Action::Data(action) => action.is_progress(),
            Action::Race(RaceAction::Checkpointed { .. }) | Action::Stored(StorageArea::Checkpoints, _) => true,
            // The scene that it asks for is drawn when it comes.
            Action::Stage(StageAction::Tick) => true,
            _ => false,
        }
    }

    fn next_action(&self) -> Option<Action> {
        self.pending.borrow_mut().pop_front()
    }

    fn perform(self: &Rc<Self>, effect: Effect) {
        let stored_agents = || storage::read(StorageKey::Agents);
        match effect {
            Effect::Prepare { race, plan, runs } => self.prepare(race, plan, &runs),
            Effect::Launch { run, engine, plan, experiment, checkpoint, reported, device } => self.workers.launch(
                &run,
                engine,
                (&plan, experiment),
                (checkpoint, &reported),
                &device,
                &self.downloads,
            ),
            Effect::Play { run, url, from } => self.workers.play(&run, &url, from, &self.downloads.manifest),
            Effect::FetchCheckpoint { agent, run, digest, step } => {
                spawn_local(Rc::clone(self).fetch_checkpoint(agent, run, digest, step))
            }
            Effect::RestoreLanes { lanes, may_be_open } => {
                spawn_local(Rc::clone(&self.checkpoints).restore(lanes, may_be_open))
            }
            Effect::StopWorker { run } => self.workers.stop(run),
            Effect::ControlWorker { run, control } => self.workers.control(&run, control),
            Effect::CueWorker(run, cue) => self.workers.cue(&run, cue),
            Effect::AmendWorker { run, amendment } => self.workers.amend(&run, &amendment),
            Effect::KeepWorkers(runs) => self.workers.keep(&runs),
            Effect::Connect(link) => self.connect(link),
            Effect::Disconnect(agent) => self.sockets.close(&agent),
            Effect::Send(agent, request) => {
                if let Some(socket) = self.sockets.get(&agent) {
                    socket.send(&request);
                }
            }
            Effect::CancelLater { agent, run } => {
                let runtime = Rc::clone(self);
                Timeout::new(STOP_GRACE_MS, move || runtime.perform(Effect::Send(agent, Request::cancel(run))))
                    .forget();
            }
            Effect::Upload { agent, digest } => spawn_local(Rc::clone(self).upload(agent, digest)),
            Effect::Ask(question, attachment) => {
                let runtime = Rc::clone(self);
                spawn_local(async move {
                    let answer = runtime.studio.ask(&question, attachment).await;
                    runtime.dispatch(Action::Answered(question, answer));
                });
            }
            Effect::SetFragment(fragment) => address::set_fragment(&fragment),
            Effect::ShowView { tab, is_new_entry } => address::show_view(&self.state().address, tab, is_new_entry),
            Effect::ScrollTo(id) => {
                let element = move || window().document()?.get_element_by_id(id);
                Timeout::new(0, move || element().iter().for_each(web_sys::Element::scroll_into_view)).forget();
            }
            Effect::Navigate(link) => address::move_to(&link),
            Effect::StoreText(key, values) => self.store_text(key, &values),
            Effect::StoreAgent(link, name) => {
                self.store_text(StorageKey::Agents, &[StoredAgent::insert(stored_agents().as_deref(), &link, name)])
            }
            Effect::DeleteAgent(address) => {
                self.store_text(StorageKey::Agents, &[StoredAgent::remove(stored_agents().as_deref(), &address)])
            }
            Effect::StoreRace(id, race) => spawn_local(self.records.clone().store_race(id, race)),
            Effect::StoreSet { digest, record } => {
                spawn_local(self.records.clone().store_set(digest, record, Rc::clone(&self.studio)))
            }
            Effect::StopReading => self.platform.file_worker().cancel(),
            Effect::Locate(origins) => self.blobs.locate(origins),
            Effect::Collect(effect) => self.collector.perform(effect),
            Effect::UpdateRecord { store, key, field, value } => {
                spawn_local(self.records.clone().update(store, key, field, value))
            }
            Effect::DeleteRecords(keys) => spawn_local(self.records.clone().delete(keys)),
            Effect::FetchRace(id, purpose) => spawn_local(self.records.clone().fetch_race(id, purpose)),
            Effect::MergeRaces(ids) => spawn_local(self.records.clone().merge_races(ids)),
            Effect::SaveReport(order) => {
                spawn_local(reports::save(self.platform.clone(), self.dispatch.clone(), order))
            }
            Effect::SaveText { name, text } => spawn_local(self.exports.clone().save_text(name, text)),
            Effect::SaveRace { name, race } => spawn_local(self.exports.clone().save_race(name, race)),
            Effect::SaveCsv { name, race, lanes } => spawn_local(self.exports.clone().save_csv(name, race, lanes)),
            Effect::SaveChart(id) => spawn_local(self.exports.clone().save_chart(id)),
            Effect::Copy { text, done } => spawn_local(self.exports.clone().copy(text, done)),
            Effect::Tick => {
                let dispatch = self.dispatch.clone();
                Timeout::new(TICK_MS, move || dispatch.emit(Action::Race(RaceAction::ReplayTick))).forget();
            }
            Effect::TickStage => {
                let dispatch = self.dispatch.clone();
                Timeout::new(stage::TICK_MS, move || dispatch.emit(Action::Stage(StageAction::Tick))).forget();
            }
            Effect::KeepAwake(wanted) => self.platform.keep_awake(wanted),
        }
    }

    /// Opens a worker for each run, and fetches their engines and the plan's data and weights.
    fn prepare(self: &Rc<Self>, race: usize, plan: Option<Box<Plan>>, runs: &[(String, BrowserEngine)]) {
        let cpu_workers = self.state().races().cpu_workers(plan.as_deref());
        runs.iter().for_each(|(run, engine)| self.workers.open(run, *engine, cpu_workers, &self.downloads.manifest));
        if plan.is_some() {
            self.blobs.forget_trained();
        }
        let engines: Vec<_> = runs.iter().map(|&(_, engine)| engine).collect();
        // What a teacher sends is on the room's agent.
        let room = self.sockets.get(&page_address()).filter(|_| self.state().agents.is_participant());
        let runtime = Rc::clone(self);
        spawn_local(async move {
            let report = |fraction| runtime.dispatch(Action::Race(RaceAction::Downloading { race, fraction }));
            let mut failures = runtime.downloads.fetch(plan.as_deref(), &engines, report).await;
            if let Some(spec) = plan.as_deref().map(Plan::spec) {
                for digest in spec.blobs() {
                    if let Err(problem) = runtime.blobs.get(digest, room.clone()).await {
                        let message = format!("It needs {}, but {problem}.", draft::blob_in_words(spec, digest));
                        failures.extend(engines.iter().map(|&engine| (engine, message.clone())));
                    }
                }
            }
            runtime.dispatch(Action::Race(RaceAction::Downloaded { race, failures }));
        });
    }

    /// Saves a checkpoint with its lane's events so far, and then lets the run go on.
    fn save(self: Rc<Self>, Checkpoint { run, digest, blob, step }: Checkpoint) {
        let state = self.state();
        let lane = state.race.current.iter().flat_map(|race| &race.lanes).find(|lane| lane.run == run);
        let Some(lane) = lane.filter(|lane| !lane.has_ended()) else { return self.workers.saved(&run) };
        let saving = self.checkpoints.save(lane, Some((&digest, &blob)), step);
        drop(state);
        self.dispatch(Action::Race(RaceAction::Checkpointed { run: run.clone(), step, digest }));
        spawn_local(async move {
            let go_on = move || self.workers.saved(&run);
            let _patience = Timeout::new(SAVE_PATIENCE_MS, go_on.clone());
            saving.await;
            go_on();
        });
    }

    async fn fetch_checkpoint(self: Rc<Self>, agent: String, run: String, digest: String, step: usize) {
        match self.blobs.borrow(&digest, &agent).await {
            Ok(blob) => self.save(Checkpoint { run, digest, blob, step }),
            Err(problem) => self.dispatch(Action::Race(RaceAction::CheckpointLost { run, problem })),
        }
    }

    fn connect(&self, link: AgentLink) {
        self.sockets.close(&link.address);
        let nickname = self.state().room.nickname.clone().filter(|_| link.address == page_address());
        self.sockets.insert(Socket::open(link, nickname, self.platform.clone(), self.dispatch.clone()));
    }

    fn store_text(self: &Rc<Self>, key: StorageKey, values: &[String]) {
        self.dispatch(Action::Stored(StorageArea::Local(key), storage::write(key, values)));
    }

    async fn upload(self: Rc<Self>, agent: String, digest: String) {
        let report = |fraction| self.dispatch(Action::Agent(AgentAction::Uploading { agent: agent.clone(), fraction }));
        let Some(socket) = self.sockets.get(&agent) else { return };
        let outcome = match self.blobs.get(&digest, None).await {
            Ok(blob) => transfers::upload(&digest, &blob, &socket, report).await,
            Err(problem) => Err(problem),
        };
        self.dispatch(Action::Uploaded { agent, digest, outcome });
    }

    async fn probe_webgpu(self: Rc<Self>) {
        let answer = self.platform.probe_webgpu().await.as_string().unwrap_or_default();
        let webgpu =
            serde_json::from_str(&answer).unwrap_or_else(|error| WebGpu::Missing { problem: error.to_string() });
        self.dispatch(Action::WebGpuProbed(webgpu));
    }

    async fn read_database(self: Rc<Self>) {
        let own = self
            .state()
            .race
            .current
            .iter()
            .flat_map(Race::carried_lanes)
            .map(|lane| lane.first_run().into())
            .collect();
        self.records.watch().await;
        self.downloads.load_stored().await;
        Rc::clone(&self.checkpoints).sweep(own).await;
    }

    fn listen(self: &Rc<Self>, name: &'static str, handle: fn(&Rc<Self>, &web_sys::Event)) {
        let runtime = Rc::clone(self);
        EventListener::new(&window(), name, move |event| handle(&runtime, event)).forget();
    }
}
