//! The address bar.

use wasm_bindgen::prelude::*;
use web_sys::Url;

use super::js::window;
use super::storage;
use crate::app::Link;

/// Reads the link, and takes any secret out of the address bar.
pub(super) fn read() -> Box<Link> {
    let text = window().location().hash().unwrap_or_default();
    let link = Link::parse(&text);
    link.seat.iter().for_each(|seat| storage::adopt(seat));
    if link.token.is_some() || link.seat.is_some() || link.work.is_some() {
        set_fragment(&link.text);
    }
    Box::new(link)
}

pub(super) fn move_to(link: &str) {
    let _ = window().location().assign(&format!("{link}&seat={}", storage::client()));
}

pub(super) fn set_fragment(fragment: &str) {
    let _ = window().location().href().and_then(|address| {
        let address = Url::new(&address)?;
        address.set_hash(fragment);
        window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&address.href()))
    });
}
