//! Holds the state, outside Yew: a race must go on in a hidden tab, whether or not anything is drawn.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use derby_protocol::wire::Reply;
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::Callback;

use super::agent::AgentLink;
use super::downloads::Downloads;
use super::workers::Workers;
use super::{Platform, address, random_id, window};
use crate::model::offer::WebGpu;
use crate::model::state::{Action, Effect, State};

/// A stream of events is drawn at most this often.
const DRAW_MS: u32 = 80;

pub(crate) struct Store {
    state: RefCell<State>,
    /// Effects can dispatch. Their actions wait here, so that each action's effects run in order.
    pending: RefCell<VecDeque<Action>>,
    reducing: Cell<bool>,
    draw: RefCell<Callback<()>>,
    draw_is_due: Cell<bool>,
    platform: Platform,
    agent: Rc<AgentLink>,
    workers: Workers,
    downloads: Downloads,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Store {
    pub(crate) fn open(platform: Platform) -> Result<Rc<Self>, JsError> {
        let downloads = Downloads::new(serde_json::from_str(&platform.manifest())?);
        let store = Rc::new_cyclic(|store: &Weak<Self>| {
            let store = store.clone();
            let dispatch = Callback::from(move |action| {
                store.upgrade().expect_throw("the store outlives the page").dispatch(action)
            });
            Self {
                state: RefCell::new(State::new(random_id(), platform.has_simd())),
                pending: RefCell::default(),
                reducing: Cell::new(false),
                draw: RefCell::default(),
                draw_is_due: Cell::new(false),
                platform,
                agent: AgentLink::new(dispatch.clone()),
                workers: Workers::new(dispatch),
                downloads,
            }
        });
        store.open_link(address::remembered_token());
        store.listen("hashchange", |store| store.open_link(None));
        // A page that is gone could not stop its runs, and they would hold up the agent's device.
        store.listen("pagehide", |store| store.dispatch(Action::Stop));
        spawn_local(Rc::clone(&store).probe_webgpu());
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
        let streaming = matches!(
            action,
            Action::Downloading { .. } | Action::WorkerEvent { .. } | Action::AgentReplied(Reply::Event { .. })
        );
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
            Timeout::new(DRAW_MS, draw).forget();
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
                spawn_local(async move {
                    let report = |fraction| store.dispatch(Action::Downloading { race, fraction });
                    let failures = store.downloads.fetch(&plan, &engines, report).await;
                    store.dispatch(Action::Downloaded { race, failures });
                });
            }
            Effect::Launch { run, engine, plan, device } => {
                self.workers.launch(&run, engine, &plan, &device, &self.downloads)
            }
            Effect::StopWorker { run } => self.workers.stop(run),
            Effect::KeepWorkers(runs) => self.workers.keep(&runs),
            Effect::Send(request) => self.agent.send(&request),
            Effect::SetFragment(fragment) => address::set_fragment(&fragment),
            Effect::KeepAwake(wanted) => self.platform.keep_awake(wanted),
        }
    }

    fn open_link(self: &Rc<Self>, known_token: Option<String>) {
        let (link, token) = address::read();
        self.dispatch(Action::OpenLink(Box::new(link)));
        if let Some(token) = token.or(known_token) {
            self.agent.connect(token);
        }
    }

    async fn probe_webgpu(self: Rc<Self>) {
        let answer = self.platform.probe_webgpu().await.as_string().unwrap_or_default();
        let webgpu =
            serde_json::from_str(&answer).unwrap_or_else(|error| WebGpu::Missing { problem: error.to_string() });
        self.dispatch(Action::WebGpuProbed(webgpu));
    }

    fn listen(self: &Rc<Self>, name: &'static str, handle: fn(&Rc<Self>)) {
        let store = Rc::clone(self);
        EventListener::new(&window(), name, move |_| handle(&store)).forget();
    }
}
