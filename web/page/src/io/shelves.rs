//! IndexedDB, by way of `web/js/shelf.js`.

use js_sys::Array;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use crate::model::action::Shelf;

#[wasm_bindgen]
extern "C" {
    pub(super) type Shelves;
    #[wasm_bindgen(method, catch, js_name = get)]
    async fn get_by_name(this: &Shelves, shelf: &str, key: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = all)]
    async fn all_by_name(this: &Shelves, shelf: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = change)]
    async fn change_by_name(this: &Shelves, changes: Array) -> Result<(), JsValue>;
}

fn name(shelf: Shelf) -> &'static str {
    match shelf {
        Shelf::Races => "races",
        Shelf::Events => "events",
        Shelf::Sets => "sets",
        Shelf::Blobs => "blobs",
    }
}

impl Shelves {
    pub(super) async fn get(&self, shelf: Shelf, key: &str) -> Option<JsValue> {
        self.get_by_name(name(shelf), key).await.ok().filter(|value| !value.is_undefined())
    }

    /// Of a shelf whose values are JSON. `None` if the browser refuses.
    pub(super) async fn all<T: DeserializeOwned>(&self, shelf: Shelf) -> Option<Vec<T>> {
        let values: Array = self.all_by_name(name(shelf)).await.ok()?.unchecked_into();
        Some(values.iter().filter_map(|value| serde_json::from_str(&value.as_string()?).ok()).collect())
    }

    /// An undefined value deletes its key. Returns whether the browser made all the changes; otherwise it has made none.
    pub(super) async fn change(&self, changes: impl IntoIterator<Item = (Shelf, String, JsValue)>) -> bool {
        let changes =
            changes.into_iter().map(|(shelf, key, value)| Array::of3(&name(shelf).into(), &key.into(), &value));
        self.change_by_name(changes.collect()).await.is_ok()
    }
}
