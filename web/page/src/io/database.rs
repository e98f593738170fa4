//! IndexedDB, by way of `web/js/database.js`.

use js_sys::Array;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use crate::shell::ObjectStore;

#[wasm_bindgen]
extern "C" {
    pub(super) type Database;
    #[wasm_bindgen(method, catch, js_name = get)]
    async fn get_by_name(this: &Database, store: &str, key: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = all)]
    async fn all_by_name(this: &Database, store: &str, prefix: Option<&str>) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = change)]
    async fn change_by_name(this: &Database, changes: Array, condition: Option<Array>) -> Result<JsValue, JsValue>;
    /// Calls the listener whenever another tab has changed the races or the sets.
    #[wasm_bindgen(method)]
    pub(super) fn watch(this: &Database, listener: &JsValue);
}

/// A store, a key, and the value to put there. An undefined value deletes its key.
pub(super) type Change = (ObjectStore, String, JsValue);

fn name(store: ObjectStore) -> &'static str {
    match store {
        ObjectStore::Races => "races",
        ObjectStore::Events => "events",
        ObjectStore::Sets => "sets",
        ObjectStore::Blobs => "blobs",
    }
}

impl Database {
    pub(super) async fn get(&self, store: ObjectStore, key: &str) -> Option<JsValue> {
        self.get_by_name(name(store), key).await.ok().filter(|value| !value.is_undefined())
    }

    /// Reads all of a store whose values are JSON. Returns `None` if the browser refuses.
    pub(super) async fn all<T: DeserializeOwned>(&self, store: ObjectStore) -> Option<Vec<T>> {
        let values: Array = self.all_by_name(name(store), None).await.ok()?.unchecked_into();
        Some(values.iter().filter_map(|value| serde_json::from_str(&value.as_string()?).ok()).collect())
    }

    /// Reads the values whose keys start with `prefix`, in the keys' order. There are none if the browser refuses.
    pub(super) async fn under(&self, store: ObjectStore, prefix: &str) -> Vec<JsValue> {
        let values = self.all_by_name(name(store), Some(prefix)).await;
        values.map(|values| values.unchecked_into::<Array>().to_vec()).unwrap_or_default()
    }

    /// Makes all the changes or none, and returns whether it has made them.
    pub(super) async fn change(&self, changes: impl IntoIterator<Item = Change>) -> bool {
        self.change_by_name(changes.into_iter().map(to_array).collect(), None).await.is_ok()
    }

    /// Makes the changes that `plan` wants for the text at a key, and plans anew if another tab changes that first.
    /// Returns whether the browser made them.
    pub(super) async fn update(
        &self,
        store: ObjectStore,
        key: &str,
        plan: impl AsyncFn(Option<String>) -> Vec<Change>,
    ) -> bool {
        loop {
            let Ok(found) = self.get_by_name(name(store), key).await else { return false };
            let changes = plan(found.as_string()).await.into_iter().map(to_array).collect();
            let condition = to_array((store, key.into(), found.as_string().into()));
            match self.change_by_name(changes, Some(condition)).await {
                Ok(is_made) if is_made.is_falsy() => {}
                outcome => return outcome.is_ok(),
            }
        }
    }
}

fn to_array((store, key, value): Change) -> Array {
    Array::of3(&name(store).into(), &key.into(), &value)
}
