//! Finds elements, and moves the keyboard's focus to them.

use gloo_timers::callback::Timeout;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

pub(crate) fn element(id: &str) -> Option<HtmlElement> {
    web_sys::window()?.document()?.get_element_by_id(id)?.dyn_into().ok()
}

/// Gives an element the focus, once the page has been drawn with it.
pub(crate) fn focus_soon(id: impl AsRef<str> + 'static) {
    Timeout::new(0, move || drop(element(id.as_ref()).map(|element| element.focus()))).forget();
}

/// Moves the focus from the button that got a key to the one at `index` in the same list.
pub(crate) fn sibling_button(event: &web_sys::KeyboardEvent, index: usize) -> Option<()> {
    let list = event.target()?.dyn_into::<HtmlElement>().ok()?.closest("ol, ul").ok()??;
    let button = list.query_selector(&format!("li:nth-child({}) button", index + 1)).ok()??;
    button.dyn_into::<HtmlElement>().ok()?.focus().ok()
}
