//! The page's one tooltip, which shows what a term of art means.
//!
//! It lies in the browser's top layer, outside all views, so nothing clips it and it widens nothing.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions, EventListenerPhase};
use js_sys::Reflect;
use wasm_bindgen::JsCast;
use web_sys::{DomRect, Element, Event, HtmlElement, KeyboardEvent, PointerEvent};

/// The pixels between the tooltip and its term, and the least between it and the window's edge.
const GAP: f64 = 8.0;

struct Tooltip {
    element: HtmlElement,
    /// The term that it explains now.
    term: RefCell<Option<Element>>,
    /// Whether a focus or a tap has opened it. The pointer then does not close it by moving on.
    is_pinned: Cell<bool>,
    /// Whether the latest key or press was the Tab key.
    is_keyboard: Cell<bool>,
}

/// Has every term on the page explain itself from now on.
pub(crate) fn install() -> Option<()> {
    let document = web_sys::window()?.document()?;
    let element: HtmlElement = document.create_element("div").ok()?.dyn_into().ok()?;
    for (name, value) in [("id", "tooltip"), ("role", "tooltip"), ("popover", "manual")] {
        element.set_attribute(name, value).ok()?;
    }
    document.body()?.append_child(&element).ok()?;
    let tooltip = Rc::new(Tooltip {
        element,
        term: RefCell::default(),
        is_pinned: Cell::new(false),
        is_keyboard: Cell::new(false),
    });
    let listen = |name: &'static str, handle: fn(&Tooltip, &Event)| {
        let tooltip = Rc::clone(&tooltip);
        let options = EventListenerOptions { phase: EventListenerPhase::Capture, passive: name != "click" };
        EventListener::new_with_options(&document, name, options, move |event| handle(&tooltip, event)).forget();
    };
    listen("pointermove", Tooltip::hover);
    listen("pointerdown", Tooltip::press);
    listen("click", Tooltip::tap);
    listen("focusin", Tooltip::focus);
    listen("focusout", Tooltip::blur);
    listen("keydown", Tooltip::key);
    listen("scroll", |tooltip, _| if tooltip.is_pinned.get() { tooltip.follow() } else { tooltip.hide() });
    Some(())
}

impl Tooltip {
    fn hover(&self, event: &Event) {
        let Some(pointer) = event.dyn_ref::<PointerEvent>().filter(|pointer| pointer.pointer_type() != "touch") else {
            return;
        };
        let shown = self.term.borrow().clone();
        // Clicks go through the tooltip, but the pointer may rest on it, as someone with a magnifier needs.
        let is_on_tooltip = || is_near(&self.element.get_bounding_client_rect(), pointer);
        match term_at(event) {
            Some(term) if Some(&term) != shown.as_ref() => self.show(term, false),
            None if shown.is_some() && !self.is_pinned.get() && !is_on_tooltip() => self.hide(),
            _ => {}
        }
    }

    fn press(&self, event: &Event) {
        self.is_keyboard.set(false);
        if term_at(event).is_none() {
            self.hide();
        }
    }

    fn tap(&self, event: &Event) {
        let Some(term) = term_at(event) else { return };
        match around(&term, "label") {
            // A checkbox's label is there to be ticked, and the tooltip would be in the way afterwards.
            Some(label) if !label.has_attribute("for") => return self.show(term, false),
            // A box's label would focus the box, and a phone's keyboard would cover the answer.
            Some(_) => event.prevent_default(),
            None => {}
        }
        let is_second_tap = self.is_pinned.get() && self.term.borrow().as_ref() == Some(&term);
        if is_second_tap { self.hide() } else { self.show(term, true) }
    }

    fn focus(&self, event: &Event) {
        let in_label = || around(&target_of(event)?, ".field, label")?.query_selector(".term").ok()?;
        if let Some(term) = term_at(event).or_else(in_label).filter(|_| self.is_keyboard.get()) {
            self.show(term, true);
        }
    }

    fn blur(&self, _: &Event) {
        if self.is_keyboard.get() {
            self.hide();
        }
    }

    /// Any key closes it: Escape, or one that shows that the user has gone on to type.
    fn key(&self, event: &Event) {
        self.is_keyboard.set(event.dyn_ref::<KeyboardEvent>().is_some_and(|key| key.key() == "Tab"));
        self.hide();
    }

    fn show(&self, term: Element, is_pinned: bool) {
        self.element.set_text_content(term.get_attribute("aria-description").as_deref());
        self.is_pinned.set(is_pinned);
        if self.term.replace(Some(term)).is_none() {
            _ = self.element.show_popover();
        }
        self.follow();
    }

    /// Moves the tooltip to its term.
    fn follow(&self) {
        let Some(term) = self.term.borrow().clone() else { return };
        let Some(page) = around(&term, "html") else { return self.hide() };
        let [term, own] = [&term, &self.element].map(|element| element.get_bounding_client_rect());
        let middle = term.left() + term.width() / 2.0;
        let [left, top] =
            place([middle, term.top(), term.bottom()], [own.width(), own.height()], page.client_width().into());
        // The Content-Security-Policy forbids the attribute `style`, but not the property.
        _ = Reflect::set(&self.element, &"style".into(), &format!("translate: {left:.0}px {top:.0}px").into());
    }

    fn hide(&self) {
        self.is_pinned.set(false);
        if self.term.take().is_some() {
            _ = self.element.hide_popover();
            self.element.set_text_content(None);
        }
    }
}

fn around(element: &Element, selector: &str) -> Option<Element> {
    element.closest(selector).ok()?
}

fn target_of(event: &Event) -> Option<Element> {
    event.target()?.dyn_into().ok()
}

fn term_at(event: &Event) -> Option<Element> {
    around(&target_of(event)?, ".term")
}

fn is_near(bounds: &DomRect, pointer: &PointerEvent) -> bool {
    (bounds.left()..=bounds.right()).contains(&pointer.client_x().into())
        && (bounds.top() - GAP..=bounds.bottom() + GAP).contains(&pointer.client_y().into())
}

/// Returns the tooltip's left and top: above its term, where it covers no field and no finger, or else below.
fn place([middle, top, bottom]: [f64; 3], [width, height]: [f64; 2], window_width: f64) -> [f64; 2] {
    let left = (middle - width / 2.0).min(window_width - width - GAP).max(GAP);
    let above = top - GAP - height;
    [left, if above >= GAP { above } else { bottom + GAP }]
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn the_tooltip_stays_inside_the_window() {
        let size = [200.0, 50.0];
        assert_eq!(place([180.0, 300.0, 320.0], size, 360.0), [80.0, 242.0]);
        assert_eq!(place([10.0, 20.0, 40.0], size, 360.0), [8.0, 48.0]);
        assert_eq!(place([355.0, 300.0, 320.0], size, 360.0), [152.0, 242.0]);
    }
}
