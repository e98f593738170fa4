//! The Sweep view: the form, and the latest sweep's results.

mod curves;
mod form;
mod results;

use yew::prelude::*;

use super::action::SweepAction;
use super::state::SweepState;
use crate::build::BuildState;
use crate::race::Overview;

pub(crate) fn tab(sweeps: &SweepState, races: Overview, build: &BuildState, send: &Callback<SweepAction>) -> Html {
    html! {
        <div class="view sweep">
            { form::view(sweeps, races, build, send) }
            { results::view(sweeps, races, build, send) }
        </div>
    }
}
