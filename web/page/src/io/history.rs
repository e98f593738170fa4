//! The races and the sets in IndexedDB, which all tabs share.

use std::rc::Rc;

use derby_protocol::race::RaceFile;
use serde::Serialize;
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::Store;
use crate::model::action::{Action, Shelf, Storage};
use crate::model::entry::Entry;
use crate::model::sets::KeptSet;

impl Store {
    pub(super) async fn unshelve(self: Rc<Self>) {
        let store = Rc::clone(&self);
        let listener = Closure::<dyn Fn()>::new(move || {
            let store = Rc::clone(&store);
            spawn_local(async move { store.list().await })
        });
        self.platform.shelves().watch(&listener.into_js_value());
        self.list().await;
        self.downloads.unshelve().await;
    }

    pub(super) async fn keep_race(self: &Rc<Self>, id: String, race: RaceFile) {
        let shelves = self.platform.shelves();
        let plan = async |known: Option<String>| {
            let known = known.and_then(|json| serde_json::from_str::<Entry>(&json).ok());
            let stored = match shelves.get(Shelf::Events, &id).await {
                Some(file) => self.parse_race(file.unchecked_ref()).await.ok(),
                None => None,
            };
            let (entry, file) = match known.zip(stored) {
                Some((known, stored)) => {
                    let (entry, merged) = known.merge(*stored, race.clone());
                    (entry, self.write_race(&merged).await)
                }
                None => (Entry::new(id.clone(), &race, js_sys::Date::now()), self.write_race(&race).await),
            };
            vec![(Shelf::Races, id.clone(), json(&entry)), (Shelf::Events, id.clone(), file.into())]
        };
        self.report(&[Shelf::Races], shelves.update(Shelf::Races, &id, plan).await).await;
    }

    pub(super) async fn keep_set(self: &Rc<Self>, set: KeptSet) {
        let (digest, Some(pack)) = (&set.source.digest, self.picked.pack.take()) else { return };
        self.blobs.hold(digest, &pack);
        let changes = [(Shelf::Sets, digest.clone(), json(&set)), (Shelf::Blobs, digest.clone(), pack.into())];
        self.report(&[Shelf::Sets], self.platform.shelves().change(changes).await).await;
    }

    pub(super) async fn amend(self: &Rc<Self>, shelf: Shelf, key: String, field: &str, value: Value) {
        let plan = async |known: Option<String>| {
            let Some(Value::Object(mut fields)) = known.and_then(|json| serde_json::from_str(&json).ok()) else {
                return Vec::new();
            };
            fields.insert(field.into(), value.clone());
            vec![(shelf, key.clone(), json(&fields))]
        };
        // A change this small says nothing about whether there is room again.
        if self.platform.shelves().update(shelf, &key, plan).await {
            self.list().await;
        } else {
            self.report(&[shelf], false).await;
        }
    }

    pub(super) async fn discard(self: &Rc<Self>, keys: Vec<(Shelf, String)>) {
        keys.iter().for_each(|(_, key)| self.blobs.release(key));
        let changes = keys.into_iter().map(|(shelf, key)| (shelf, key, JsValue::UNDEFINED));
        // This is the cure for a full store, whichever shelf had no room.
        self.report(&[Shelf::Races, Shelf::Sets, Shelf::Blobs], self.platform.shelves().change(changes).await).await;
    }

    async fn report(self: &Rc<Self>, shelves: &[Shelf], is_taken: bool) {
        shelves.iter().for_each(|&shelf| self.dispatch(Action::Stored(Storage::Database(shelf), is_taken)));
        if is_taken {
            self.list().await;
        }
    }

    async fn list(self: &Rc<Self>) {
        let shelves = self.platform.shelves();
        // The two reads begin together, so that no change comes between them.
        let (races, sets) = futures_util::future::join(shelves.all(Shelf::Races), shelves.all(Shelf::Sets)).await;
        self.dispatch(match races.zip(sets) {
            Some((races, sets)) => Action::Unshelved(races, sets),
            None => Action::Stored(Storage::Database(Shelf::Races), false),
        });
    }
}

fn json(value: &impl Serialize) -> JsValue {
    serde_json::to_string(value).unwrap_or_default().into()
}
