//! The detail below the race, one tab at a time.

use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::{Picker, build, compare, data, draw, mistakes};
use crate::model::action::Action;
use crate::model::state::{State, Tab};

const TABS: [(Tab, &str); 5] = [
    (Tab::Draw, "Draw"),
    (Tab::Mistakes, "Mistakes"),
    (Tab::Build, "Build"),
    (Tab::Data, "Data"),
    (Tab::Compare, "History"),
];

pub(super) fn view(state: &State, send: &Callback<Action>, pick: &Picker) -> Html {
    let (place, send_key) = (TABS.iter().position(|(tab, _)| *tab == state.tab).unwrap_or_default(), send.clone());
    let onkeydown = Callback::from(move |event: KeyboardEvent| {
        let moves =
            [("ArrowLeft", place + TABS.len() - 1), ("ArrowRight", place + 1), ("Home", 0), ("End", TABS.len() - 1)];
        if let Some((_, place)) = moves.into_iter().find(|(key, _)| *key == event.key()) {
            event.prevent_default();
            go_to(TABS[place % TABS.len()].0, &send_key);
        }
    });
    html! {
        <section class="card detail" id="detail" aria-label="Detail">
            <div role="tablist" aria-label="Detail" {onkeydown}>
                for (tab, text) in TABS {
                    <button
                        role="tab" id={id(tab)} aria-controls="panel" aria-selected={(tab == state.tab).to_string()}
                        tabindex={if tab == state.tab { "0" } else { "-1" }} onclick={send.reform(move |_| Action::OpenTab(tab))}
                    >{ text }</button>
                }
            </div>
            <div role="tabpanel" id="panel" aria-labelledby={id(state.tab)}>
                <div key={id(state.tab)}>
                    { match state.tab {
                        Tab::Draw => draw::view(state, send),
                        Tab::Mistakes => mistakes::view(state, send),
                        Tab::Build => build::view(state, send, pick),
                        Tab::Data => data::view(state, send, pick),
                        Tab::Compare => compare::view(state, send, pick),
                    } }
                </div>
            </div>
            if state.forgetful {
                <p class="caution">{ "The browser's storage is blocked or full, so races, sets and agents may not outlast this page. Racing works as usual. Delete some history, or allow this site to store data." }</p>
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

fn go_to(tab: Tab, send: &Callback<Action>) {
    send.emit(Action::OpenTab(tab));
    element(&id(tab)).map(|button| button.focus());
}

fn id(tab: Tab) -> String {
    format!("tab-{}", tab as usize)
}
