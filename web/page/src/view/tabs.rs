//! The detail below the race, one tab at a time.

use derby_protocol::catalogue::Part;
use gloo_timers::callback::Timeout;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::{Picker, build, compare, data, draw, guarded, lab, lesson, mistakes};
use crate::model::action::Action;
use crate::model::state::{State, Tab};

/// Each with the part that hides it.
const TABS: [(Tab, &str, Option<Part>); 7] = [
    (Tab::Draw, "Draw", None),
    (Tab::Mistakes, "Mistakes", None),
    (Tab::Build, "Build", None),
    (Tab::Data, "Data", Some(Part::Data)),
    (Tab::Compare, "History", Some(Part::History)),
    (Tab::Lab, "Lab", Some(Part::Lab)),
    (Tab::Lessons, "Lessons", None),
];

pub(super) fn view(state: &State, send: &Callback<Action>, pick: &Picker) -> Html {
    let tabs: Vec<_> = TABS.into_iter().filter(|(.., part)| part.is_none_or(|part| !state.study.hides(part))).collect();
    let place = tabs.iter().position(|(tab, ..)| *tab == state.tab).unwrap_or_default();
    let (open, send_key, order) = (tabs[place].0, send.clone(), tabs.clone());
    let onkeydown = Callback::from(move |event: KeyboardEvent| {
        let moves =
            [("ArrowLeft", place + order.len() - 1), ("ArrowRight", place + 1), ("Home", 0), ("End", order.len() - 1)];
        if let Some((_, place)) = moves.into_iter().find(|(key, _)| *key == event.key()) {
            event.prevent_default();
            go_to(order[place % order.len()].0, &send_key);
        }
    });
    html! {
        <section class="card detail" id="detail" aria-label="Detail">
            <div role="tablist" aria-label="Detail" {onkeydown}>
                for (tab, text, _) in tabs {
                    <button
                        role="tab" id={id(tab)} aria-controls="panel" aria-selected={(tab == open).to_string()}
                        tabindex={if tab == open { "0" } else { "-1" }} onclick={send.reform(move |_| Action::OpenTab(tab))}
                    >{ text }</button>
                }
            </div>
            <div role="tabpanel" id="panel" aria-labelledby={id(open)}>
                <div key={id(open)}>
                    { match open {
                        Tab::Draw => draw::view(state, send),
                        Tab::Mistakes => mistakes::view(state, send),
                        Tab::Build => build::view(state, send, pick),
                        Tab::Data => guarded(state, Part::Data, data::view(state, send, pick)),
                        Tab::Compare => guarded(state, Part::History, compare::view(state, send, pick)),
                        Tab::Lab => guarded(state, Part::Lab, lab::view(state, send)),
                        Tab::Lessons => lesson::list(state, send),
                    } }
                </div>
            </div>
            if !state.refusing.is_empty() {
                <p class="caution">{ "The browser's storage is blocked or full, so races, sets and agents may not outlast this page. Racing works as usual. Delete some races or sets for good, or allow this site to store data." }</p>
            }
        </section>
    }
}

/// A button elsewhere on the page that brings a tab into view.
pub(super) fn shortcut(text: &'static str, tab: Tab, send: &Callback<Action>) -> Html {
    let send = send.clone();
    let onclick = move |_| {
        go_to(tab, &send);
        element("detail").inspect(|detail| detail.scroll_into_view());
    };
    html! { <button class="small" {onclick}>{ text }</button> }
}

pub(super) fn element(id: &str) -> Option<HtmlElement> {
    web_sys::window()?.document()?.get_element_by_id(id)?.dyn_into().ok()
}

/// Once the page has been drawn with it.
pub(super) fn focus_soon(id: &'static str) {
    Timeout::new(0, move || drop(element(id).map(|element| element.focus()))).forget();
}

fn go_to(tab: Tab, send: &Callback<Action>) {
    send.emit(Action::OpenTab(tab));
    element(&id(tab)).map(|button| button.focus());
}

fn id(tab: Tab) -> String {
    format!("tab-{}", tab as usize)
}
