//! Lays the features' views out on the page.

use derby_protocol::catalogue::Part;
use yew::prelude::*;

use super::action::{Action, FileKind, LinkTarget};
use super::state::State;
use super::{live, tabs};
use crate::agents::view::OpenRun;
use crate::history::HistoryAction;
use crate::shell::Tab;
use crate::{advice, agents, build, lessons, race, room};

/// Draws the whole page. `pick` takes a file input's change, with what its files are meant as.
pub(crate) fn view(state: &State, send: &Callback<Action>, pick: &Callback<(Event, FileKind)>) -> Html {
    let to_room = send.reform(Action::Room);
    let projected = match state.shell.shows_playground {
        true => None,
        false => room::view::teacher::view(&state.room, &state.room_view(), &to_room, &send.reform(Action::Build)),
    };
    let take_back = send.reform(|()| Action::TakeBack);
    let dismiss = send.reform(|()| Action::DismissNotice);
    html! {
        <>
            <header>
                <h1>{ "Digit Derby" }</h1>
                <p>{ "One neural network learns to read handwritten digits on several devices. Same weights, same images, same order: only the speed should differ." }</p>
                if state.room.is_teacher() {
                    { room::view::teacher::switch(state.shell.shows_playground, &to_room) }
                }
            </header>
            <main class={projected.is_some().then_some("projected")}>
                { projected.clone().unwrap_or_else(|| playground(state, send, pick)) }
                <div class="notices" aria-live="polite">{ state.shell.notice.as_ref().map(|notice| notice.view(&take_back, &dismiss)) }</div>
            </main>
            <footer>
                { "MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0. " }
                { "The WebGPU lanes have been tested on a software GPU only, and the CPU engine not on AVX-512 or Arm." }
            </footer>
        </>
    }
}

fn playground(state: &State, send: &Callback<Action>, pick: &Callback<(Event, FileKind)>) -> Html {
    let races = state.races();
    let race_view = state.race_view();
    let to_race = send.reform(Action::Race);
    let lesson_link = lessons::view::card::link(&state.lessons, races.is_racing());
    let open_run =
        send.reform(|OpenRun { agent, run, again }| Action::History(HistoryAction::OpenRun { agent, run, again }));
    let agents = agents::view::card(&state.agents, races.is_racing(), &send.reform(Action::Agent), &open_run);
    html! {
        <>
            <div class="race">
                { room::view::participant::view(&state.room, &state.room_view(), &send.reform(Action::Room), &send.reform(|()| Action::SwitchScheme)) }
                { live::lesson(state, send) }
                { race::view::status::view(&race_view, &to_race, &send.reform(Action::Build), &send.reform(Action::OpenTab), lesson_link) }
                { advice::view(races, &state.build, &state.lessons.locks(), &send.reform(Action::Build)) }
                // A lesson in the lab has no use for empty charts between itself and its measurements.
                if state.race.current.is_some() || state.lessons.lesson.as_ref().is_none_or(|lesson| lesson.lab.is_none()) {
                    { race::view::results::view(races, &to_race) }
                    { race::view::charts::view(&race_view, None, &to_race, &send.reform(|()| Action::CopyLink(LinkTarget::Race))) }
                }
            </div>
            <div class="side">
                { setup(state, send) }
                { state.lessons.locks().guard(Part::Agents, agents) }
            </div>
            { tabs::view(state, send, pick) }
        </>
    }
}

/// Draws what to train, and where.
fn setup(state: &State, send: &Callback<Action>) -> Html {
    let locks = state.lessons.locks();
    let open_tab = send.reform(Action::OpenTab);
    let shortcuts = html! {
        <>
            { Tab::Build.shortcut("Edit the net", &open_tab) }
            { locks.guard(Part::Data, Tab::Data.shortcut("Use your own data", &open_tab)) }
            if state.lessons.lesson.is_none() {
                { Tab::Lessons.shortcut("Take a lesson", &open_tab) }
            }
        </>
    };
    html! {
        <>
            { build::view::summary::view(&state.build, &locks, state.races().is_racing(), &send.reform(Action::Build), shortcuts) }
            { locks.guard(Part::Lanes, race::view::lanes::view(state.races(), &send.reform(Action::Race))) }
        </>
    }
}
