//! Lays the features' views out on the page.

use yew::prelude::*;

use super::action::{Action, FileKind};
use super::state::State;
use super::{live, navigation, race_view, tabs};
use crate::shell::{StorageArea, Tab};
use crate::{race, room, stage};

/// Draws the whole page. `pick` takes a file input's change, with what its files are meant as.
pub(crate) fn view(state: &State, send: &Callback<Action>, pick: &Callback<(Event, FileKind)>) -> Html {
    let to_room = send.reform(Action::Room);
    let projected = match state.shell.shows_playground {
        true => None,
        false => room::view::teacher::view(&state.room, &state.room_view(), &to_room, &send.reform(Action::Build)),
    };
    let take_back = send.reform(|()| Action::TakeBack);
    let dismiss = send.reform(|()| Action::DismissNotice);
    let stage = race_view::context(state, send, pick);
    html! {
        <>
            <header>
                <h1>{ "Digit Derby" }</h1>
                if projected.is_none() {
                    { navigation::view(state, send) }
                }
                if state.room.is_teacher() {
                    { room::view::teacher::switch(state.shell.shows_playground, &to_room) }
                }
            </header>
            if projected.is_none() {
                <section class="run-bar" aria-label="Race">
                    { stage::view::bar::view(&stage) }
                    { race::view::status::sentence(&state.race_view()) }
                </section>
            }
            <main class={projected.is_some().then_some("projected")}>
                { projected.clone().unwrap_or_else(|| playground(state, &stage, send, pick)) }
                <div class="notices" aria-live="polite">{ state.shell.notice.as_ref().map(|notice| notice.view(&take_back, &dismiss)) }</div>
            </main>
            <footer>
                { "MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0. " }
                { "The WebGPU lanes have been tested on a software GPU only, and the CPU engine not on AVX-512 or a real Arm processor." }
            </footer>
        </>
    }
}

fn playground(
    state: &State,
    stage: &stage::view::Context,
    send: &Callback<Action>,
    pick: &Callback<(Event, FileKind)>,
) -> Html {
    let tab = state.shell.tab;
    let lacks_checkpoint = state.refusing.contains(&StorageArea::Checkpoints)
        && state.races().lanes().any(|lane| lane.saved_step.is_some() && !lane.has_ended());
    let switch_scheme = send.reform(|()| Action::SwitchScheme);
    let room =
        room::view::participant::view(&state.room, &state.room_view(), &send.reform(Action::Room), &switch_scheme);
    html! {
        <>
            <div class="warnings">
                { race::view::status::warnings(&state.race_view(), &stage.send.build) }
                if lacks_checkpoint {
                    <p class="caution">{ "The browser has refused a lane's checkpoint. After a reload, that lane may have to train all its steps again." }</p>
                }
                if lacks_checkpoint || state.refusing.iter().any(|&area| area != StorageArea::Checkpoints) {
                    <p class="caution">{ "The browser's storage is blocked or full, so races, sets and agents may not outlast this page. Racing works as usual. Delete some races or sets for good, or allow this site to store data." }</p>
                }
            </div>
            if tab == Tab::Race {
                { room.clone() }
                { live::lesson(state, stage, send) }
            }
            <div id="view">
                <div key={tab.title()} class={classes!("opened", format!("{}-view", tab.title().to_lowercase()))}>
                    { tabs::view(state, stage, send, pick) }
                </div>
            </div>
            // Wherever the user is, the race can be seen.
            if tab != Tab::Race {
                if tab != Tab::Build && (state.race.current.is_some() || state.stage.shows_details) {
                    { race_view::track_card(state, stage) }
                }
                { race_view::details(state, send) }
                if tab == Tab::History && state.race.current.is_some() {
                    { race_view::charts(state, send) }
                }
                { room }
            }
        </>
    }
}
