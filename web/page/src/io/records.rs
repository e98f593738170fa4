//! The races and the data sets in IndexedDB, which all tabs share.

use std::rc::Rc;

use derby_protocol::race::RaceFile;
use serde::Serialize;
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::Callback;

use super::blobs::Blobs;
use super::platform::Platform;
use super::race_file;
use super::studio::Studio;
use crate::app::Action;
use crate::history::{Entry, HistoryAction};
use crate::shell::{ObjectStore, Purpose, StorageArea};

#[derive(Clone)]
pub(super) struct Records {
    pub platform: Platform,
    pub blobs: Rc<Blobs>,
    pub dispatch: Callback<Action>,
}

impl Records {
    /// Lists the races and sets now, and again whenever another tab has changed them.
    pub(super) async fn watch(&self) {
        let records = self.clone();
        let listener = Closure::<dyn Fn()>::new(move || {
            let records = records.clone();
            spawn_local(async move { records.list().await })
        });
        self.platform.database().watch(&listener.into_js_value());
        self.list().await;
    }

    /// Stores a race, merged with any copy that is there.
    pub(super) async fn store_race(self, id: String, race: Box<RaceFile>) {
        let database = self.platform.database();
        let plan = async |known: Option<String>| {
            let known = known.and_then(|json| serde_json::from_str::<Entry>(&json).ok());
            let stored = match database.get(ObjectStore::Events, &id).await {
                Some(file) => race_file::parse(&self.platform, file.unchecked_ref()).await.ok(),
                None => None,
            };
            let (entry, file) = match known.zip(stored) {
                Some((known, stored)) => {
                    let (entry, merged) = known.merge(*stored, (*race).clone());
                    (entry, race_file::write(&self.platform, &merged).await)
                }
                None => {
                    (Entry::new(id.clone(), &race, js_sys::Date::now()), race_file::write(&self.platform, &race).await)
                }
            };
            vec![(ObjectStore::Races, id.clone(), json(&entry)), (ObjectStore::Events, id.clone(), file.into())]
        };
        self.report(&[ObjectStore::Races], database.update(ObjectStore::Races, &id, plan).await).await;
    }

    pub(super) async fn fetch_race(self, id: String, purpose: Purpose) {
        let race = self.read_race(&id).await;
        self.dispatch.emit(Action::History(HistoryAction::Read(Some(id), purpose, race)));
    }

    /// Opens a new race that has the runs of all these.
    pub(super) async fn merge_races(self, ids: Vec<String>) {
        let merged = async {
            let mut races = Vec::new();
            for id in ids {
                races.push(*self.read_race(&id).await?);
            }
            let mut race = RaceFile::merge(races);
            race_file::check_lanes(race.lanes.len())?;
            race.name = Some(format!("{}, merged", race.name.unwrap_or_default()));
            Ok(Box::new(race))
        };
        self.dispatch.emit(Action::History(HistoryAction::Read(None, Purpose::Open, merged.await)));
    }

    async fn read_race(&self, id: &str) -> Result<Box<RaceFile>, String> {
        match self.platform.database().get(ObjectStore::Events, id).await {
            Some(file) => race_file::parse(&self.platform, file.unchecked_ref()).await,
            None => Err("the browser no longer has it".into()),
        }
    }

    /// Stores a set's record with its pack, which the file worker made last or which is held.
    pub(super) async fn store_set(self, digest: String, record: String, studio: Rc<Studio>) {
        let Some(pack) = studio.take_pack(&digest).or_else(|| self.blobs.held(&digest)) else { return };
        self.blobs.hold(&digest, &pack);
        let changes = [(ObjectStore::Sets, digest.clone(), record.into()), (ObjectStore::Blobs, digest, pack.into())];
        self.report(&[ObjectStore::Sets], self.platform.database().change(changes).await).await;
    }

    /// Sets one field of a record, if that record is still there.
    pub(super) async fn update(self, store: ObjectStore, key: String, field: &str, value: Value) {
        let plan = async |known: Option<String>| {
            let Some(Value::Object(mut fields)) = known.and_then(|json| serde_json::from_str(&json).ok()) else {
                return Vec::new();
            };
            fields.insert(field.into(), value.clone());
            vec![(store, key.clone(), json(&fields))]
        };
        // A change this small says nothing about whether there is room again.
        if self.platform.database().update(store, &key, plan).await {
            self.list().await;
        } else {
            self.report(&[store], false).await;
        }
    }

    pub(super) async fn delete(self, keys: Vec<(ObjectStore, String)>) {
        keys.iter().for_each(|(_, key)| self.blobs.release(key));
        let changes = keys.into_iter().map(|(store, key)| (store, key, JsValue::UNDEFINED));
        let is_taken = self.platform.database().change(changes).await;
        // This is the cure for a full database, whichever store had no room.
        self.report(&[ObjectStore::Races, ObjectStore::Sets, ObjectStore::Blobs], is_taken).await;
    }

    /// Tells the reducer whether the browser took a change to these stores, and if so what they now hold.
    async fn report(&self, stores: &[ObjectStore], is_taken: bool) {
        for &store in stores {
            self.dispatch.emit(Action::Stored(StorageArea::Database(store), is_taken));
        }
        if is_taken {
            self.list().await;
        }
    }

    async fn list(&self) {
        let database = self.platform.database();
        // The two reads begin together, so that no change comes between them.
        let (races, sets) =
            futures_util::future::join(database.all(ObjectStore::Races), database.all(ObjectStore::Sets)).await;
        self.dispatch.emit(match races.zip(sets) {
            Some((races, sets)) => Action::Listed(races, sets),
            None => Action::Stored(StorageArea::Database(ObjectStore::Races), false),
        });
    }
}

fn json(value: &impl Serialize) -> JsValue {
    serde_json::to_string(value).unwrap_or_default().into()
}
