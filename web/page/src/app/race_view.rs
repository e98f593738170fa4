//! The Race view, which is the first screen, and its parts that other views show too.

use derby_protocol::catalogue::{LiveView, Part};
use yew::prelude::*;

use super::action::{Action, FileKind, LinkTarget};
use super::state::State;
use crate::agents::view::OpenRun;
use crate::history::HistoryAction;
use crate::race::view::{track, verdict};
use crate::stage::StageAction;
use crate::ui::term_for;
use crate::{advice, agents, build, race, stage};

pub(super) fn view(state: &State, stage: &stage::view::Context, send: &Callback<Action>) -> Html {
    let pickers = build::view::summary::pickers(&state.build, &stage.locks, stage.races.is_racing(), &stage.send.build);
    html! {
        <>
            <div class="first-row">
                { stage::view::guesses::card(stage) }
                { track_card(state, stage) }
            </div>
            { details(state, send) }
            { stage::view::scrubber::view(stage, true) }
            // There is one pad, and an open lesson has the first claim to it.
            if !state.lessons.shows(LiveView::Diagram) && !state.lessons.shows(LiveView::Pad) {
                { stage::view::diagram::card(stage, pickers) }
            }
            { charts(state, send) }
        </>
    }
}

pub(super) fn charts(state: &State, send: &Callback<Action>) -> Html {
    let copy_link = send.reform(|()| Action::CopyLink(LinkTarget::Race));
    race::view::charts::view(&state.race_view(), state.earlier_step(), &send.reform(Action::Race), &copy_link)
}

/// Returns what the first screen's views may read.
pub(super) fn context<'a>(
    state: &'a State,
    send: &Callback<Action>,
    pick: &Callback<(Event, FileKind)>,
) -> stage::view::Context<'a> {
    stage::view::Context {
        stage: &state.stage,
        races: state.races(),
        build: &state.build,
        data: &state.data,
        inspect: &state.inspect,
        locks: state.lessons.locks(),
        send: stage::view::Senders {
            stage: send.reform(Action::Stage),
            race: send.reform(Action::Race),
            build: send.reform(Action::Build),
            inspect: send.reform(Action::Inspect),
            picture: pick.reform(|event| (event, FileKind::Picture)),
        },
    }
}

pub(super) fn track_card(state: &State, stage: &stage::view::Context) -> Html {
    let shows_details = state.stage.shows_details;
    let options = track::Options { seconds: stage.earlier_seconds(), is_for_scripts: !shows_details };
    html! {
        <section class="card racetrack" id="race" aria-labelledby="track">
            <div class="heading">
                <h2 id="track">{ "Who teaches it fastest?" }</h2>
                <button class="small" aria-expanded={shows_details.to_string()} onclick={stage.send.stage.reform(|_| StageAction::ToggleDetails)}>{ "Lanes and details" }</button>
            </div>
            { track::view(stage.races, options, &stage.send.race) }
            { match state.race.current.as_ref().filter(|race| !race.is_live()) {
                Some(race) => verdict::view(race),
                None => html! {
                    <small class="rules">{ "Each " }{ term_for("lane", "lane") }{ " trains the same net on the same images, against its own clock." }</small>
                },
            } }
            { advice::view(stage.races, &state.build, &stage.locks, &stage.send.build) }
        </section>
    }
}

/// Draws the full table, the choice of lanes and the agents, if the user wants them.
pub(super) fn details(state: &State, send: &Callback<Action>) -> Html {
    if !state.stage.shows_details {
        return html! {};
    }
    let races = state.races();
    let locks = state.lessons.locks();
    let to_race = send.reform(Action::Race);
    let open_run =
        send.reform(|OpenRun { agent, run, again }| Action::History(HistoryAction::OpenRun { agent, run, again }));
    html! {
        <div class="details">
            { race::view::results::view(races, &to_race) }
            { locks.guard(Part::Lanes, race::view::lanes::view(races, state.build.plan.as_ref().ok(), &to_race)) }
            { locks.guard(Part::Agents, agents::view::card(&state.agents, races.is_racing(), &send.reform(Action::Agent), &open_run)) }
        </div>
    }
}
