//! The lanes' checkpoints in IndexedDB, each with the events and the snapshots that its lane had by then.
//!
//! A lane's records are named after its first run, and are written together or not at all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use js_sys::{Array, Date};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::Blob;
use yew::Callback;

use super::blobs::{Blobs, has_digest};
use super::database::Change;
use super::js::blob_of;
use super::platform::Platform;
use super::snapshots::Kept;
use crate::app::Action;
use crate::race::{Lane, Race, RaceAction, SavedLane, Splice};
use crate::shell::{ObjectStore, StorageArea};

const INDEXES: &str = "checkpoint.v1/index/";

/// How long a closed tab's lanes wait to be taken up.
const KEPT_MS: f64 = 7.0 * 24.0 * 3600e3;

/// How long another tab has to say that it holds a lane: one that may well be open, and one that has said goodbye.
const PATIENCE_MS: [u32; 2] = [3000, 300];

/// Lists what is stored of one lane.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Index {
    first_run: String,
    /// When it was written, in milliseconds since 1970.
    time: f64,
    run: String,
    splice: Option<Splice>,
    /// The checkpoint's digest. A lane that has ended has none.
    checkpoint: Option<String>,
    /// The steps that the checkpoint has done.
    step: usize,
    snapshots: Vec<String>,
}

impl Index {
    fn key(&self, part: &str) -> String {
        format!("checkpoint.v1/lane/{}/{part}", self.first_run)
    }

    fn own_key(&self) -> String {
        format!("{INDEXES}{}", self.first_run)
    }

    fn deletions(&self) -> Vec<Change> {
        let parts = self.snapshots.iter().map(String::as_str).chain(["events", "checkpoint"]);
        let keys = parts.map(|part| self.key(part)).chain([self.own_key()]);
        keys.map(|key| (ObjectStore::Blobs, key, JsValue::UNDEFINED)).collect()
    }
}

/// What this page has saved of a lane.
#[derive(Default)]
struct Saved {
    index: Index,
    /// The lane's first `logged` events as lines of JSON, so that each is written out only once.
    log: Option<Blob>,
    logged: usize,
    /// How many of the index's snapshots the browser has taken.
    stored_snapshots: usize,
    is_final: bool,
}

pub(super) struct Checkpoints {
    platform: Platform,
    blobs: Rc<Blobs>,
    dispatch: Callback<Action>,
    saved: RefCell<BTreeMap<String, Saved>>,
    /// The lanes that the other tabs have been told are this one's.
    held: RefCell<Vec<String>>,
}

impl Checkpoints {
    pub(super) fn new(platform: Platform, blobs: Rc<Blobs>, dispatch: Callback<Action>) -> Rc<Self> {
        let checkpoints =
            Rc::new(Self { platform, blobs, dispatch, saved: RefCell::default(), held: RefCell::default() });
        let loser = Rc::clone(&checkpoints);
        let listener = Closure::<dyn Fn()>::new(move || {
            // The records are the other tab's now.
            loser.saved.take().values().for_each(|saved| loser.release(&saved.index));
            loser.dispatch.emit(Action::Race(RaceAction::HeldElsewhere));
        });
        checkpoints.platform.tabs().watch(&listener.into_js_value());
        checkpoints
    }

    /// Claims the race's lanes, saves the end of each, and deletes what nothing will go on from.
    pub(super) fn follow(self: &Rc<Self>, race: Option<&Race>) {
        let race = race.filter(|race| race.restoring.is_none() && race.replay.is_none());
        let lanes: Vec<_> = race.into_iter().flat_map(Race::carried_lanes).collect();
        let names: Vec<_> = lanes.iter().map(|lane| lane.first_run().to_owned()).collect();
        if *self.held.borrow() != names {
            self.platform.tabs().hold(names.clone());
            self.held.replace(names);
            self.delete_unheld();
        }
        for lane in lanes.into_iter().filter(|lane| lane.has_ended()) {
            if self.saved.borrow().get(lane.first_run()).is_some_and(|saved| !saved.is_final) {
                spawn_local(self.save(lane, None, lane.record.steps()));
            }
        }
    }

    /// Saves a lane as it is now, with the checkpoint that has this digest. That is [held](Blobs::held) until the next.
    pub(super) fn save(
        self: &Rc<Self>,
        lane: &Lane,
        checkpoint: Option<(&str, &Blob)>,
        step: usize,
    ) -> impl Future<Output = ()> + use<> {
        let mut all = self.saved.borrow_mut();
        let saved = all.entry(lane.first_run().into()).or_default();
        self.release(&saved.index);
        checkpoint.inspect(|(digest, blob)| self.blobs.hold(digest, blob));
        saved.is_final = checkpoint.is_none();
        let index = &mut saved.index;
        index.first_run = lane.first_run().into();
        index.time = Date::now();
        index.run.clone_from(&lane.run);
        index.step = step;
        index.splice = lane.splice;
        index.checkpoint = checkpoint.map(|(digest, _)| digest.into());
        for snapshot in lane.snapshots().iter().filter(|snapshot| lane.agent_at(snapshot.step).is_none()) {
            if !index.snapshots.contains(&snapshot.digest) {
                index.snapshots.push(snapshot.digest.clone());
            }
        }
        let lines: String = lane.events.iter().skip(saved.logged).map(|event| event.to_json() + "\n").collect();
        let log = blob_of(&saved.log.iter().map(JsValue::from).chain([lines.into()]).collect());
        saved.logged = lane.events.len();
        let mut changes = vec![
            (index.own_key(), serde_json::to_string(index).unwrap_or_default().into()),
            (index.key("events"), saved.log.insert(log).clone().into()),
            (index.key("checkpoint"), checkpoint.map_or(JsValue::UNDEFINED, |(_, blob)| blob.into())),
        ];
        for digest in &index.snapshots[saved.stored_snapshots..] {
            if let Some(Kept::Here(weights)) = self.blobs.snapshots.find(digest) {
                changes.push((index.key(digest), weights.into()));
            }
        }
        Rc::clone(self).write(index.clone(), changes)
    }

    async fn write(self: Rc<Self>, index: Index, changes: Vec<(String, JsValue)>) {
        let changes = changes.into_iter().map(|(key, value)| (ObjectStore::Blobs, key, value));
        let is_taken = self.platform.database().change(changes).await;
        let is_wanted = match self.saved.borrow_mut().get_mut(&index.first_run) {
            Some(saved) if is_taken => {
                saved.stored_snapshots = index.snapshots.len();
                true
            }
            known => known.is_some(),
        };
        if is_wanted {
            self.dispatch.emit(Action::Stored(StorageArea::Checkpoints, is_taken));
        } else if !self.platform.tabs().are_held(vec![index.first_run.clone()], PATIENCE_MS[1]).await.is_truthy() {
            // Its deletion may have overtaken this write.
            self.delete(index).await;
        }
    }

    fn delete_unheld(self: &Rc<Self>) {
        let held = self.held.borrow();
        for (_, saved) in self.saved.borrow_mut().extract_if(.., |name, _| !held.contains(name)) {
            self.release(&saved.index);
            spawn_local(Rc::clone(self).delete(saved.index));
        }
    }

    async fn delete(self: Rc<Self>, index: Index) {
        self.platform.database().change(index.deletions()).await;
    }

    fn release(&self, index: &Index) {
        index.checkpoint.iter().for_each(|digest| self.blobs.release(digest));
    }

    /// Reads what is saved of these lanes, unless another tab holds them.
    pub(super) async fn restore(self: Rc<Self>, lanes: Vec<String>, may_be_open: bool) {
        let tabs = self.platform.tabs();
        if tabs.are_held(lanes.clone(), PATIENCE_MS[usize::from(!may_be_open)]).await.is_truthy() {
            return self.dispatch.emit(Action::Race(RaceAction::HeldElsewhere));
        }
        let mut found = Vec::new();
        for index in self.indexes().await.into_iter().filter(|index| lanes.contains(&index.first_run)) {
            found.extend(self.read(index).await);
        }
        self.dispatch.emit(Action::Race(RaceAction::Restored(found)));
        // The user may have stopped the race meanwhile.
        self.delete_unheld();
    }

    async fn read(&self, mut index: Index) -> Option<SavedLane> {
        let database = self.platform.database();
        let get = async |key: String| database.get(ObjectStore::Blobs, &key).await?.dyn_into::<Blob>().ok();
        // It is this page's to delete from now on, even if it cannot be read.
        let known = Saved { index: index.clone(), stored_snapshots: index.snapshots.len(), ..Saved::default() };
        self.saved
            .borrow_mut()
            .insert(index.first_run.clone(), Saved { is_final: index.checkpoint.is_none(), ..known });
        let log = JsFuture::from(get(index.key("events")).await?.text()).await.ok()?.as_string()?;
        let events = log.lines().map(|line| serde_json::from_str(line).ok()).collect::<Option<_>>()?;
        let mut snapshots = Vec::new();
        for digest in &index.snapshots {
            if let Some(weights) = get(index.key(digest)).await {
                self.blobs.snapshots.receive(index.first_run.clone(), &Array::of1(&digest.into()), &weights);
                snapshots.push(digest.clone());
            }
        }
        let mut checkpoint = None;
        if let Some((digest, blob)) = index.checkpoint.take().zip(get(index.key("checkpoint")).await)
            && has_digest(&blob, &digest).await
        {
            self.blobs.hold(&digest, &blob);
            checkpoint = Some(digest);
        }
        let Index { first_run, run, splice, step, .. } = index;
        Some(SavedLane { first_run, run, splice, events, checkpoint, step, snapshots })
    }

    /// Deletes what closed tabs left long ago, except for the lanes that this page is `restoring`.
    pub(super) async fn sweep(self: Rc<Self>, restoring: Vec<String>) {
        for index in self.indexes().await {
            if Date::now() - index.time > KEPT_MS
                && !restoring.contains(&index.first_run)
                && !self.platform.tabs().are_held(vec![index.first_run.clone()], PATIENCE_MS[0]).await.is_truthy()
            {
                Rc::clone(&self).delete(index).await;
            }
        }
    }

    async fn indexes(&self) -> Vec<Index> {
        let texts = self.platform.database().under(ObjectStore::Blobs, INDEXES).await;
        texts.iter().filter_map(|text| serde_json::from_str(&text.as_string()?).ok()).collect()
    }
}
