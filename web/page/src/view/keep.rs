//! The ways to take a race away.

use yew::prelude::*;

use super::{button, charts};
use crate::model::action::{Action, Export};
use crate::model::state::State;

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let export = |text, export| button(text, send, move || Action::Export(export));
    html! {
        <div class="row keep">
            if state.race.is_some() || state.choice.plan.is_ok() {
                { export("Copy link", Export::Link) }
            }
            if let Some(race) = state.race.as_ref().filter(|race| !race.is_live()) {
                if race.has_ended() {
                    { button("Replay", send, || Action::Replay) }
                }
                { export("Save race", Export::Race) }
                { export("Save CSV", Export::Csv) }
                { export("Save loss chart", Export::Chart(charts::LOSS)) }
                { export("Save accuracy chart", Export::Chart(charts::ACCURACY)) }
            }
        </div>
    }
}
