//! The address bar, and what the page remembers about its agent. Storage can be blocked; the page then merely forgets.

use wasm_bindgen::JsValue;

use super::{random_id, window};
use crate::model::fragment::{self, Link};

const TOKEN_KEY: &str = "derby.v1.token";
const CLIENT_KEY: &str = "derby.v1.client";

/// Reads the link, and takes any token out of the address bar.
pub(super) fn read() -> (Link, Option<String>) {
    let text = window().location().hash().unwrap_or_default();
    let token = fragment::take_token(&text).map(|(token, rest)| {
        set_fragment(&rest);
        remember(TOKEN_KEY, &token);
        token
    });
    (Link::parse(&text), token)
}

pub(super) fn set_fragment(fragment: &str) {
    let _ = window().location().href().and_then(|address| {
        let address = web_sys::Url::new(&address)?;
        address.set_hash(fragment);
        window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&address.href()))
    });
}

pub(super) fn remembered_token() -> Option<String> {
    recall(TOKEN_KEY)
}

/// This browser's lasting identity.
pub(super) fn client() -> String {
    recall(CLIENT_KEY).unwrap_or_else(|| {
        let client = random_id();
        remember(CLIENT_KEY, &client);
        client
    })
}

fn recall(key: &str) -> Option<String> {
    window().local_storage().ok()??.get_item(key).ok()?
}

fn remember(key: &str, value: &str) {
    if let Ok(Some(storage)) = window().local_storage() {
        let _ = storage.set_item(key, value);
    }
}
