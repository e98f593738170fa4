//! The open view.

use derby_protocol::catalogue::Part;
use yew::prelude::*;

use super::action::{Action, FileKind, LinkTarget};
use super::race_view;
use super::state::State;
use crate::race::ChartKind;
use crate::shell::Tab;
use crate::{build, data, history, inspect, lab, lessons, race, stage, sweep};

pub(super) fn view(
    state: &State,
    stage: &stage::view::Context,
    send: &Callback<Action>,
    pick: &Callback<(Event, FileKind)>,
) -> Html {
    let locks = state.lessons.locks();
    let races = state.races();
    let pick = |kind| pick.reform(move |event| (event, kind));
    let inspecting = inspect::view::Context {
        data: &state.data,
        has_simd: state.agents.browser.has_simd,
        is_racing: state.is_timing(),
    };
    let card = |contents: Html| html! { <section class="card detail">{ contents }</section> };
    let in_time = |contents: Html| html! { <>{ stage::view::scrubber::view(stage, false) }{ card(contents) }</> };
    match state.shell.tab {
        Tab::Race => race_view::view(state, stage, send),
        Tab::Inside => {
            in_time(inspect::view::draw::view(&state.inspect, inspecting, &stage.send.inspect, &stage.send.picture))
        }
        Tab::Mistakes => in_time(inspect::view::mistakes::view(&state.inspect, inspecting, &stage.send.inspect)),
        Tab::Build => {
            let edit = &stage.send.build;
            let copy_link = send.reform(|()| Action::CopyLink(LinkTarget::Net));
            let chart = |kind| race::view::charts::single(&state.race_view(), kind, state.earlier_step());
            html! {
                <>
                    { card(build::view::editor::view(&state.build, &locks, edit, &copy_link, &pick(FileKind::Weights))) }
                    <div class="beside">
                        <section class="card" aria-label="Curves">{ chart(ChartKind::Loss) }{ chart(ChartKind::Accuracy) }</section>
                        { race_view::track_card(state, stage) }
                        { build::view::summary::view(&state.build, &locks, races.is_racing(), edit, html! {}) }
                    </div>
                </>
            }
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
        Tab::Lab => locks.guard(Part::Lab, lab::view::tab(&state.lab, races, &state.build, &send.reform(Action::Lab))),
        Tab::Lessons => {
            lessons::view::list::view(&state.catalogue, &state.lessons, races.is_racing(), &send.reform(Action::Lesson))
        }
    }
}
