//! The address bar, and the browser's history.
//!
//! Each view that the user opens is an entry of the history. All entries since the last link was opened carry one mark.
//! Going back to such an entry changes only the view, although its address has the net of that time.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;
use web_sys::Url;

use super::js::{random_id, window};
use super::storage;
use crate::app::{Action, Link, with_view};
use crate::shell::Tab;

thread_local! {
    static MARK: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Reads the link, and takes any secret out of the address bar.
pub(super) fn read() -> Box<Link> {
    let link = Link::parse(&fragment());
    link.seat.iter().for_each(|seat| storage::adopt(seat));
    MARK.set(Some(entrys_mark().unwrap_or_else(random_id)));
    set_fragment(&link.text);
    Box::new(link)
}

/// Returns what a change of the fragment means: a way back or forth among the views, or a new link.
pub(super) fn changed() -> Action {
    match MARK.with_borrow(|mark| *mark == entrys_mark()) {
        true => Action::ReturnTo(Link::parse(&fragment()).view.unwrap_or_default()),
        false => Action::OpenLink(read(), None),
    }
}

pub(super) fn move_to(link: &str) {
    let _ = window().location().assign(&format!("{link}&seat={}", storage::client()));
}

/// Changes all but the view.
pub(super) fn set_fragment(text: &str) {
    write(&with_view(text, Link::parse(&fragment()).view.unwrap_or_default()), false);
}

pub(super) fn show_view(text: &str, tab: Tab, is_new_entry: bool) {
    write(&with_view(text, tab), is_new_entry);
    if is_new_entry {
        window().scroll_to_with_x_and_y(0.0, 0.0);
    }
    let title = if tab == Tab::Race { "Digit Derby".into() } else { format!("{} · Digit Derby", tab.title()) };
    window().document().inspect(|document| document.set_title(&title));
}

fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

fn entrys_mark() -> Option<String> {
    window().history().ok()?.state().ok()?.as_string()
}

fn write(fragment: &str, is_new_entry: bool) {
    let _ = window().location().href().and_then(|address| {
        let address = Url::new(&address)?;
        address.set_hash(fragment);
        let mark = JsValue::from(MARK.with_borrow(Clone::clone));
        match is_new_entry {
            true => window().history()?.push_state_with_url(&mark, "", Some(&address.href())),
            false => window().history()?.replace_state_with_url(&mark, "", Some(&address.href())),
        }
    });
}
