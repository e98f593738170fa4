//! A Web Worker for each browser lane's run. `web/js/worker.js` is the other side.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use derby_protocol::cue::Cue;
use derby_protocol::lab::Experiment;
use derby_protocol::resume::Reported;
use derby_protocol::wire::{Amendment, Control};
use derby_protocol::{Device, EventKind};
use derby_spec::Plan;
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use js_sys::{Array, Object, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, MessageEvent, Worker, WorkerOptions, WorkerType};
use yew::Callback;

use super::blobs::Blobs;
use super::downloads::{Downloads, File, Manifest};
use super::js::{describe, field};
use crate::race::RaceAction;
use crate::shell::BrowserEngine;

/// How long a worker has to stop by itself. One that is compiling, or deep in a long step, does not answer.
const GRACE_MS: u32 = 500;

/// A checkpoint that a run has made. A worker waits until it is told that this has been [saved](Workers::saved).
pub(super) struct Checkpoint {
    pub run: String,
    pub digest: String,
    pub blob: Blob,
    pub step: usize,
}

pub(super) struct Workers {
    dispatch: Callback<RaceAction>,
    save: Callback<Checkpoint>,
    blobs: Rc<Blobs>,
    by_run: RefCell<BTreeMap<String, Handle>>,
}

struct Handle {
    worker: Worker,
    _listeners: [EventListener; 2],
    _grace: Option<Timeout>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.worker.terminate();
    }
}

impl Workers {
    pub(super) fn new(dispatch: Callback<RaceAction>, save: Callback<Checkpoint>, blobs: Rc<Blobs>) -> Self {
        Self { dispatch, save, blobs, by_run: RefCell::default() }
    }

    /// Opens a worker, which loads its scripts now, so that its turn can come even after the server has gone.
    pub(super) fn open(&self, run: &str, engine: BrowserEngine, cpu_workers: usize, manifest: &Manifest) {
        self.spawn(run, &manifest.worker);
        let workers = if engine == BrowserEngine::Cpu { cpu_workers } else { 1 };
        self.post(run, "load", &[("glue", manifest.engine(engine).glue.as_str().into()), ("workers", workers.into())]);
    }

    pub(super) fn play(&self, run: &str, url: &str, from: f64, manifest: &Manifest) {
        self.spawn(run, &manifest.player);
        self.post(run, "play", &[("url", url.into()), ("from", from.into())]);
    }

    fn spawn(&self, run: &str, script: &str) {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let worker = match Worker::new_with_options(script, &options) {
            Ok(worker) => worker,
            Err(error) => return self.fail(run, &error),
        };
        let on = |name, action: fn(String, &web_sys::Event, &Rc<Blobs>) -> Option<RaceAction>| {
            let dispatch = self.dispatch.clone();
            let run = run.to_owned();
            let blobs = Rc::clone(&self.blobs);
            let save = self.save.clone();
            EventListener::new(&worker, name, move |event| match checkpoint_in(&run, &field(event, "data")) {
                Some(checkpoint) => save.emit(checkpoint),
                None => action(run.clone(), event, &blobs).into_iter().for_each(|action| dispatch.emit(action)),
            })
        };
        let _listeners = [
            on("message", |run, event, blobs| receive(run, &event.unchecked_ref::<MessageEvent>().data(), blobs)),
            on("error", |run, _, _| {
                Some(failed(run, "The lane's worker did not load. Check the connection, and run it again."))
            }),
        ];
        self.by_run.borrow_mut().insert(run.to_owned(), Handle { worker, _listeners, _grace: None });
    }

    pub(super) fn launch(
        &self,
        run: &str,
        engine: BrowserEngine,
        (plan, experiment): (&Plan, Option<Experiment>),
        (checkpoint, reported): (Option<String>, &Reported),
        device: &Device,
        downloads: &Downloads,
    ) {
        let contents = |files: &[File]| files.iter().filter_map(|file| downloads.get(file)).collect::<Array>().into();
        let [train, test] =
            if experiment.is_some() { [&[][..]; 2] } else { downloads.manifest.pieces(plan) }.map(contents);
        let job = [
            ("wasm", downloads.get(&downloads.manifest.engine(engine).wasm).into()),
            ("spec", plan.spec().to_json().into()),
            ("experiment", experiment.and_then(|experiment| serde_json::to_string(&experiment).ok()).into()),
            ("device", serde_json::to_string(device).unwrap_or_default().into()),
            ("gpu", (engine != BrowserEngine::Cpu).into()),
            ("snapshots", true.into()),
            ("train", train),
            ("test", test),
            ("pack", plan.spec().source().and_then(|source| self.blobs.held(&source.digest)).into()),
            ("init", plan.spec().init().and_then(|digest| self.blobs.held(digest)).into()),
            ("checkpoints", true.into()),
            ("reported", serde_json::to_string(reported).ok().into()),
            ("checkpoint", checkpoint.and_then(|digest| self.blobs.held(&digest)).into()),
        ];
        self.post(run, "run", &job);
    }

    /// Lets a worker go on after its checkpoint.
    pub(super) fn saved(&self, run: &str) {
        self.post(run, "saved", &[]);
    }

    pub(super) fn control(&self, run: &str, control: Control) {
        self.post(run, serde_json::json!(control).as_str().unwrap_or_default(), &[]);
    }

    pub(super) fn cue(&self, run: &str, cue: Cue) {
        self.post(run, "cue", &[("cue", serde_json::json!(cue).to_string().into())]);
    }

    pub(super) fn amend(&self, run: &str, amendment: &Amendment) {
        self.post(run, "amend", &[("amendment", serde_json::json!(amendment).to_string().into())]);
    }

    pub(super) fn stop(&self, run: String) {
        self.post(&run, "stop", &[]);
        if let Some(handle) = self.by_run.borrow_mut().get_mut(&run) {
            let dispatch = self.dispatch.clone();
            let closing = EventKind::cancelled("Stopped.");
            handle._grace =
                Some(Timeout::new(GRACE_MS, move || dispatch.emit(RaceAction::WorkerEnded { run, closing })));
        }
    }

    pub(super) fn keep(&self, runs: &[String]) {
        self.by_run.borrow_mut().retain(|run, _| runs.contains(run));
    }

    fn post(&self, run: &str, kind: &str, fields: &[(&str, JsValue)]) {
        let Some(worker) = self.by_run.borrow().get(run).map(|handle| handle.worker.clone()) else { return };
        let message = Object::new();
        let mut fields = fields.iter().cloned().chain([("type", kind.into())]);
        let filled = fields.try_for_each(|(name, value)| Reflect::set(&message, &name.into(), &value).map(drop));
        if let Err(error) = filled.and_then(|()| worker.post_message(&message)) {
            self.fail(run, &error);
        }
    }

    fn fail(&self, run: &str, error: &JsValue) {
        self.dispatch
            .emit(failed(run.to_owned(), format!("The browser refused the lane's worker: {}", describe(error))));
    }
}

fn checkpoint_in(run: &str, message: &JsValue) -> Option<Checkpoint> {
    Some(Checkpoint {
        blob: field(message, "checkpoint").dyn_into().ok()?,
        digest: field(message, "digest").as_string()?,
        step: field(message, "step").as_f64()? as usize,
        run: run.into(),
    })
}

fn receive(run: String, message: &JsValue, blobs: &Rc<Blobs>) -> Option<RaceAction> {
    if let Some(digest) = field(message, "digest").as_string() {
        blobs.keep_trained(digest, field(message, "weights").unchecked_into());
        return None;
    }
    if let Ok(digests) = field(message, "snapshots").dyn_into() {
        blobs.snapshots.receive(run, &digests, field(message, "weights").unchecked_ref());
        return None;
    }
    Some(match message.as_string().map(|json| serde_json::from_str(&json)) {
        Some(Ok(event)) => RaceAction::WorkerEvent { run, event },
        Some(Err(error)) => failed(run, format!("The lane's worker sent a broken event: {error}.")),
        None => failed(run, describe(&field(message, "failure"))),
    })
}

fn failed(run: String, message: impl Into<String>) -> RaceAction {
    RaceAction::WorkerEnded { run, closing: EventKind::failed(message) }
}
