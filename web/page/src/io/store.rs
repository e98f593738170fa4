//! Holds the state, outside Yew: a race must go on in a hidden tab, whether or not anything is drawn.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};

use derby_protocol::wire::{Reply, Request};
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::Callback;

use super::agent::Line;
use super::blobs::Blobs;
use super::downloads::Downloads;
use super::studio::Picked;
use super::workers::Workers;
use super::{Platform, address, clicks, random_id, storage, window};
use crate::model::action::{Action, AgentAction, Effect, Storage};
use crate::model::memory::{KeptAgent, Slot};
use crate::model::offer::{Hardware, WebGpu};
use crate::model::race::Race;
use crate::model::state::State;
use crate::model::{replay, sets};

/// A stream of events is drawn at most this often.
const DRAW_MS: u32 = 80;

/// The same while a lane is timed on all of this machine's cores, from which each frame takes its share.
const SPARING_DRAW_MS: u32 = 600;

/// How long an agent's run has to stop by itself, and to hand over its weights.
const STOP_GRACE_MS: u32 = 5000;

pub(crate) struct Store {
    state: RefCell<State>,
    /// Effects can dispatch. Their actions wait here, so that each action's effects run in order.
    pending: RefCell<VecDeque<Action>>,
    reducing: Cell<bool>,
    draw: RefCell<Callback<()>>,
    draw_is_due: Cell<bool>,
    pub(super) platform: Platform,
    /// By address.
    pub(super) agents: RefCell<BTreeMap<String, Rc<Line>>>,
    dispatch: Callback<Action>,
    workers: Workers,
    pub(super) downloads: Downloads,
    pub(super) blobs: Rc<Blobs>,
    pub(super) picked: Picked,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Store {
    pub(crate) fn open(platform: Platform) -> Result<Rc<Self>, JsError> {
        let downloads = Downloads::new(serde_json::from_str(&platform.manifest())?, platform.shelves());
        let store = Rc::new_cyclic(|store: &Weak<Self>| {
            let store = store.clone();
            let dispatch = Callback::from(move |action| {
                store.upgrade().expect_throw("the store outlives the page").dispatch(action)
            });
            let blobs = Rc::new(Blobs::new(platform.shelves(), dispatch.clone()));
            let hardware = Hardware {
                address: address::base(),
                has_simd: platform.has_simd(),
                is_secure: window().is_secure_context(),
                computer: platform.computer(),
                ..Hardware::default()
            };
            // Without its catalogue the page still races.
            let catalogue = serde_json::from_str(&platform.catalogue()).unwrap_or_default();
            Self {
                state: RefCell::new(State::new(hardware, catalogue, random_id())),
                pending: RefCell::default(),
                reducing: Cell::new(false),
                draw: RefCell::default(),
                draw_is_due: Cell::new(false),
                platform,
                agents: RefCell::default(),
                dispatch: dispatch.clone(),
                workers: Workers::new(dispatch, Rc::clone(&blobs)),
                blobs,
                picked: Picked::default(),
                downloads,
            }
        });
        store.dispatch(Action::OpenLink(address::read(), Some(storage::recall_all())));
        store.listen("hashchange", |store, _| store.dispatch(Action::OpenLink(address::read(), None)));
        store.listen("pagehide", |store, _| store.dispatch(Action::Leave));
        store.listen("storage", |store, event| {
            if storage::is_about(event, Slot::Agents) {
                let stored = KeptAgent::list(storage::recall(Slot::Agents).as_deref());
                store.dispatch(Action::Agent(AgentAction::Listed(stored)));
            }
        });
        clicks::ignore_repeats();
        store.take_drops();
        spawn_local(Rc::clone(&store).probe_webgpu());
        spawn_local(Rc::clone(&store).unshelve());
        Ok(store)
    }

    pub(crate) fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub(crate) fn on_change(&self, draw: Callback<()>) {
        draw.emit(());
        self.draw.replace(draw);
    }

    pub(crate) fn dispatch(self: &Rc<Self>, action: Action) {
        let streaming = match &action {
            // A user is waiting to see that a lane has paused or taken its step.
            Action::Agent(AgentAction::Replied { .. })
                if self.state().race.as_ref().is_some_and(Race::looks_paused) =>
            {
                false
            }
            Action::Agent(AgentAction::Replied { reply, .. }) => {
                matches!(**reply, Reply::Event { .. } | Reply::Status(_) | Reply::Room(_))
            }
            // A lane's first loss is what its user is waiting for.
            Action::WorkerEvent { event, .. } if event.seq < 2 => false,
            other => matches!(
                other,
                Action::Agent(AgentAction::Uploading { .. }) | Action::Downloading { .. } | Action::WorkerEvent { .. }
            ),
        };
        self.pending.borrow_mut().push_back(action);
        if self.reducing.replace(true) {
            return;
        }
        let mut had_effects = false;
        while let Some(action) = self.next_action() {
            let effects = self.state.borrow_mut().reduce(action);
            had_effects |= !effects.is_empty();
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
        self.reducing.set(false);
        if had_effects || !streaming {
            self.draw.borrow().emit(());
        } else if !self.draw_is_due.replace(true) {
            let store = Rc::clone(self);
            let draw = move || {
                store.draw_is_due.set(false);
                store.draw.borrow().emit(());
            };
            Timeout::new(if self.state().needs_every_core() { SPARING_DRAW_MS } else { DRAW_MS }, draw).forget();
        }
    }

    fn next_action(&self) -> Option<Action> {
        self.pending.borrow_mut().pop_front()
    }

    fn perform(self: &Rc<Self>, effect: Effect) {
        match effect {
            Effect::Prepare { race, plan, runs } => {
                runs.iter().for_each(|(run, engine)| self.workers.open(run, *engine, &self.downloads.manifest));
                let (store, engines): (_, Vec<_>) = (Rc::clone(self), runs.iter().map(|&(_, engine)| engine).collect());
                plan.iter().for_each(|_| self.blobs.forget_trained());
                // What a teacher sends is on the room's agent.
                let room =
                    self.agents.borrow().get(&address::base()).filter(|_| self.state().is_participant()).cloned();
                spawn_local(async move {
                    let report = |fraction| store.dispatch(Action::Downloading { race, fraction });
                    let mut failures = store.downloads.fetch(plan.as_deref(), &engines, report).await;
                    let spec = plan.as_ref().map(|plan| plan.spec());
                    for (spec, digest) in spec.iter().flat_map(|spec| spec.blobs().map(move |digest| (spec, digest))) {
                        if let Err(problem) = store.blobs.get(digest, room.clone()).await {
                            let message = format!("It needs {}, but {problem}.", sets::blob_in_words(spec, digest));
                            failures.extend(engines.iter().map(|&engine| (engine, message.clone())));
                        }
                    }
                    store.dispatch(Action::Downloaded { race, failures });
                });
            }
            Effect::Launch { run, engine, plan, experiment, device } => {
                self.workers.launch(&run, engine, (&plan, experiment), &device, &self.downloads)
            }
            Effect::Play { run, url } => self.workers.play(&run, &url, &self.downloads.manifest),
            Effect::Move(link) => address::move_to(&link),
            Effect::StopWorker { run } => self.workers.stop(run),
            Effect::ControlWorker { run, control } => self.workers.control(&run, control),
            Effect::KeepWorkers(runs) => self.workers.keep(&runs),
            Effect::Connect(link) => {
                self.perform(Effect::Disconnect(link.address.clone()));
                let nickname = self.state().workshop.nickname.clone().filter(|_| link.address == address::base());
                self.agents.borrow_mut().insert(
                    link.address.clone(),
                    Line::open(link, nickname, self.platform.clone(), self.dispatch.clone()),
                );
            }
            Effect::Disconnect(agent) => {
                self.agents.borrow_mut().remove(&agent).into_iter().for_each(|line| line.close())
            }
            Effect::Send(agent, request) => {
                self.agents.borrow().get(&agent).into_iter().for_each(|line| line.send(&request))
            }
            Effect::CancelLater { agent, run } => {
                let (store, cancel) = (Rc::clone(self), Effect::Send(agent, Request::cancel(run)));
                Timeout::new(STOP_GRACE_MS, move || store.perform(cancel)).forget();
            }
            Effect::Remember(slot, values) => self.remember(slot, &values),
            Effect::RememberAgent(address, agent) => {
                let list = KeptAgent::update(storage::recall(Slot::Agents).as_deref(), &address, agent);
                self.remember(Slot::Agents, &[list]);
            }
            Effect::Reveal(id) => {
                let element = move || window().document()?.get_element_by_id(id);
                Timeout::new(0, move || element().iter().for_each(web_sys::Element::scroll_into_view)).forget();
            }
            Effect::Upload { agent, digest } => spawn_local(Rc::clone(self).upload(agent, digest)),
            Effect::Ask(question, attachment) => spawn_local(Rc::clone(self).ask(question, attachment)),
            Effect::Tick => {
                let dispatch = self.dispatch.clone();
                Timeout::new(replay::TICK_MS, move || dispatch.emit(Action::ReplayTick)).forget();
            }
            Effect::SetFragment(fragment) => address::set_fragment(&fragment),
            Effect::KeepAwake(wanted) => self.platform.keep_awake(wanted),
            other => spawn_local(Rc::clone(self).keep(other)),
        }
    }

    fn remember(self: &Rc<Self>, slot: Slot, values: &[String]) {
        self.dispatch(Action::Stored(Storage::Local(slot), storage::remember(slot, values)));
    }

    async fn upload(self: Rc<Self>, agent: String, digest: String) {
        let report = |fraction| self.dispatch(Action::Agent(AgentAction::Uploading { agent: agent.clone(), fraction }));
        let Some(line) = self.agents.borrow().get(&agent).cloned() else { return };
        let outcome = self.blobs.upload(&digest, &line, report).await;
        self.dispatch(Action::Agent(AgentAction::Uploaded { agent, digest, outcome }));
    }

    async fn probe_webgpu(self: Rc<Self>) {
        let answer = self.platform.probe_webgpu().await.as_string().unwrap_or_default();
        let webgpu =
            serde_json::from_str(&answer).unwrap_or_else(|error| WebGpu::Missing { problem: error.to_string() });
        self.dispatch(Action::WebGpuProbed(webgpu));
    }

    fn listen(self: &Rc<Self>, name: &'static str, handle: fn(&Rc<Self>, &web_sys::Event)) {
        let store = Rc::clone(self);
        EventListener::new(&window(), name, move |event| handle(&store, event)).forget();
    }
}
