//! The detail below the race, one tab at a time.

use derby_protocol::catalogue::Part;
use yew::prelude::*;

use super::action::{Action, FileKind, LinkTarget};
use super::state::State;
use crate::shell::Tab;
use crate::{build, data, history, inspect, lab, lessons, sweep};

/// The tabs in their order, each with its label and the part that hides it.
const TABS: [(Tab, &str, Option<Part>); 8] = [
    (Tab::Draw, "Draw", None),
    (Tab::Mistakes, "Mistakes", None),
    (Tab::Build, "Build", None),
    (Tab::Data, "Data", Some(Part::Data)),
    (Tab::History, "History", Some(Part::History)),
    (Tab::Sweep, "Sweep", Some(Part::History)),
    (Tab::Lab, "Lab", Some(Part::Lab)),
    (Tab::Lessons, "Lessons", None),
];

pub(super) fn view(state: &State, send: &Callback<Action>, pick: &Callback<(Event, FileKind)>) -> Html {
    let locks = state.lessons.locks();
    let tabs: Vec<_> = TABS.into_iter().filter(|(.., part)| part.is_none_or(|part| !locks.hides(part))).collect();
    let place = tabs.iter().position(|(tab, ..)| *tab == state.shell.tab).unwrap_or_default();
    let open = tabs[place].0;
    let open_tab = send.reform(Action::OpenTab);
    let order = tabs.clone();
    let onkeydown = Callback::from(move |event: KeyboardEvent| {
        let moves =
            [("ArrowLeft", place + order.len() - 1), ("ArrowRight", place + 1), ("Home", 0), ("End", order.len() - 1)];
        if let Some((_, place)) = moves.into_iter().find(|(key, _)| *key == event.key()) {
            event.prevent_default();
            order[place % order.len()].0.go_to(&open_tab);
        }
    });
    html! {
        <section class="card detail" id="detail" aria-label="Detail">
            <div role="tablist" aria-label="Detail" {onkeydown}>
                for (tab, text, _) in tabs {
                    <button
                        role="tab" id={tab.id()} aria-controls="panel" aria-selected={(tab == open).to_string()}
                        tabindex={if tab == open { "0" } else { "-1" }} onclick={send.reform(move |_| Action::OpenTab(tab))}
                    >{ text }</button>
                }
            </div>
            <div role="tabpanel" id="panel" aria-labelledby={open.id()}>
                <div key={open.id()}>
                    { panel(state, open, send, pick) }
                </div>
            </div>
            if !state.refusing.is_empty() {
                <p class="caution">{ "The browser's storage is blocked or full, so races, sets and agents may not outlast this page. Racing works as usual. Delete some races or sets for good, or allow this site to store data." }</p>
            }
        </section>
    }
}

/// Draws a tab's contents.
fn panel(state: &State, tab: Tab, send: &Callback<Action>, pick: &Callback<(Event, FileKind)>) -> Html {
    let locks = state.lessons.locks();
    let races = state.races();
    let pick = |kind| pick.reform(move |event| (event, kind));
    let inspecting = inspect::view::Context {
        data: &state.data,
        has_simd: state.agents.browser.has_simd,
        is_racing: races.is_racing(),
    };
    match tab {
        Tab::Draw => inspect::view::draw::view(
            &state.inspect,
            inspecting,
            &send.reform(Action::Inspect),
            &pick(FileKind::Picture),
        ),
        Tab::Mistakes => inspect::view::mistakes::view(&state.inspect, inspecting, &send.reform(Action::Inspect)),
        Tab::Build => {
            let copy_link = send.reform(|()| Action::CopyLink(LinkTarget::Net));
            build::view::editor::view(
                &state.build,
                &locks,
                &send.reform(Action::Build),
                &copy_link,
                &pick(FileKind::Weights),
            )
        }
        Tab::Data => {
            let send = send.reform(Action::Data);
            locks.guard(Part::Data, data::view::tab(&state.data, &state.build.draft, &send, &pick(FileKind::Data)))
        }
        Tab::History => {
            let send = send.reform(Action::History);
            locks.guard(
                Part::History,
                history::view::tab(&state.history, &state.race_view(), &send, &pick(FileKind::Json)),
            )
        }
        Tab::Sweep => {
            locks.guard(Part::History, sweep::view::tab(&state.sweep, races, &state.build, &send.reform(Action::Sweep)))
        }
        Tab::Lab => locks.guard(Part::Lab, lab::view::tab(races, &state.build, &send.reform(Action::Lab))),
        Tab::Lessons => {
            lessons::view::list::view(&state.catalogue, &state.lessons, races.is_racing(), &send.reform(Action::Lesson))
        }
    }
}
