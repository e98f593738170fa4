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
    async fn change_by_name(this: &Shelves, changes: Array, condition: Option<Array>) -> Result<JsValue, JsValue>;
    /// Calls the listener whenever another tab has changed the races or the sets.
    #[wasm_bindgen(method)]
    pub(super) fn watch(this: &Shelves, listener: &JsValue);
}

/// A shelf, a key, and the value to put there. An undefined value deletes its key.
pub(super) type Change = (Shelf, String, JsValue);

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

    /// Returns whether the browser made all the changes; otherwise it has made none.
    pub(super) async fn change(&self, changes: impl IntoIterator<Item = Change>) -> bool {
        self.change_by_name(changes.into_iter().map(to_array).collect(), None).await.is_ok()
    }

    /// Makes the changes that `plan` wants for the text at a key, and plans anew if another tab changes that first.
    /// Returns whether the browser made them.
    pub(super) async fn update(
        &self,
        shelf: Shelf,
        key: &str,
        plan: impl AsyncFn(Option<String>) -> Vec<Change>,
    ) -> bool {
        loop {
            let Ok(found) = self.get_by_name(name(shelf), key).await else { return false };
            let changes = plan(found.as_string()).await.into_iter().map(to_array).collect();
            let condition = to_array((shelf, key.into(), found.as_string().into()));
            match self.change_by_name(changes, Some(condition)).await {
                Ok(is_made) if is_made.is_falsy() => {}
                outcome => return outcome.is_ok(),
            }
        }
    }
}

fn to_array((shelf, key, value): Change) -> Array {
    Array::of3(&name(shelf).into(), &key.into(), &value)
}
