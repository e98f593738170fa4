//! Fills an open lesson's slots with the page's own views.

use derby_protocol::catalogue::LiveView;
use yew::prelude::*;

use super::action::Action;
use super::state::State;
use crate::race::ChartKind;
use crate::race::view::track;
use crate::{build, inspect, lab, lessons, race, stage};

/// Draws the open lesson, if there is one.
pub(super) fn lesson(state: &State, stage: &stage::view::Context, send: &Callback<Action>) -> Html {
    let context = lessons::view::card::Context {
        catalogue: &state.catalogue.lessons,
        races: state.races(),
        is_in_room_race: state.room.is_in_race(&state.race),
        is_taught: state.agents.is_participant(),
        poll: state.room.poll(),
        live: &|view| live(state, stage, view, send),
    };
    lessons::view::card::view(&state.lessons, &context, &send.reform(Action::Lesson))
}

/// Draws one view, as wide as the box around it. One that draws nothing is left out of the lesson, with its caption.
fn live(state: &State, stage: &stage::view::Context, view: LiveView, send: &Callback<Action>) -> Html {
    let chart = |kind| race::view::charts::single(&state.race_view(), kind, state.earlier_step());
    match view {
        LiveView::LossChart => chart(ChartKind::Loss),
        LiveView::AccuracyChart => chart(ChartKind::Accuracy),
        LiveView::TestLossChart => chart(ChartKind::TestLoss),
        LiveView::SpeedChart => chart(ChartKind::Speed),
        LiveView::Lab => lab::view::products(state.races(), &send.reform(Action::Lab)),
        LiveView::Split => lab::view::split(&state.lab, state.races(), &state.build, &send.reform(Action::Lab)),
        LiveView::Augmentation => build::view::augmentation::pictures(&state.build),
        LiveView::Mistakes => {
            let context = inspect::view::Context {
                data: &state.data,
                has_simd: state.agents.browser.has_simd,
                is_racing: state.is_timing(),
            };
            inspect::view::mistakes::view(&state.inspect, context, &send.reform(Action::Inspect))
        }
        LiveView::Guesses => stage::view::guesses::images(stage),
        LiveView::Accuracy => stage::view::guesses::accuracy(stage),
        LiveView::Diagram => stage::view::diagram::view(stage),
        LiveView::Pad => stage::view::input::with_answers(stage),
        LiveView::Kernel => stage::view::closeup::first_kernel(stage),
        LiveView::Filters => stage::view::closeup::first_filters(stage),
        LiveView::Track => {
            let options = track::Options { seconds: stage.earlier_seconds(), is_for_scripts: false };
            track::view(stage.races, options, &stage.send.race)
        }
    }
}
