//! Finds elements, and moves the keyboard's focus to them.

use gloo_timers::callback::Timeout;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

pub(crate) fn element(id: &str) -> Option<HtmlElement> {
    web_sys::window()?.document()?.get_element_by_id(id)?.dyn_into().ok()
}

/// Gives an element the focus, once the page has been drawn with it.
pub(crate) fn focus_soon(id: &'static str) {
    Timeout::new(0, move || drop(element(id).map(|element| element.focus()))).forget();
}
