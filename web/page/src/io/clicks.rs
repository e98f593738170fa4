//! A double click counts as one press.
//!
//! The first click often moves another button under the pointer, such as the next row's Delete, or a confirmation.

use gloo_events::{EventListener, EventListenerOptions, EventListenerPhase};
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, MouseEvent};

use super::js::window;

/// Drops the later clicks of a double click, except on a button that has the attribute `data-repeats`.
pub(super) fn ignore_repeats() {
    let ignore = |event: &Event| {
        let is_repeat = event.dyn_ref::<MouseEvent>().is_some_and(|click| click.detail() > 1);
        let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
        if is_repeat && target.and_then(|target| target.closest("button:not([data-repeats])").ok()?).is_some() {
            event.prevent_default();
            event.stop_propagation();
        }
    };
    let options = EventListenerOptions { phase: EventListenerPhase::Capture, passive: false };
    EventListener::new_with_options(&window(), "click", options, ignore).forget();
}
