//! The form that starts a sweep.

use serde_json::Value;
use yew::prelude::*;

use crate::build::BuildState;
use crate::race::{Overview, Race};
use crate::sweep::action::SweepAction;
use crate::sweep::plan;
use crate::sweep::setting::SweptSetting;
use crate::sweep::state::{MOST_RACES, SweepState};
use crate::ui::fields::{Field, FieldKind, Menu};
use crate::ui::{format, with_terms};

pub(super) fn view(sweeps: &SweepState, races: Overview, build: &BuildState, send: &Callback<SweepAction>) -> Html {
    let values = sweeps.values(&build.draft);
    let options = SweptSetting::ALL.map(|setting| (setting.name().to_owned(), setting.name().to_owned())).to_vec();
    let choose = send.reform(|name: String| {
        SweepAction::Choose(SweptSetting::ALL.into_iter().find(|setting| setting.name() == name).unwrap_or_default())
    });
    let set = send.reform(|values: Value| SweepAction::Type(values.as_str().unwrap_or_default().into()));
    let onsubmit = send.reform(|event: SubmitEvent| {
        event.prevent_default();
        SweepAction::Run
    });
    let hint = format!("2 to {MOST_RACES}, with spaces between.");
    html! {
        <form class="card" aria-labelledby="sweep-title" {onsubmit}>
            <h2 id="sweep-title">{ "Find the best setting" }</h2>
            <p class="lead">{ with_terms("A [sweep] trains the same net once for each value of one setting, and names the best.") }</p>
            <Menu label="Setting" {options} value={sweeps.setting.name().to_owned()} {choose} />
            <p class="question">{ with_terms(sweeps.setting.question()) }</p>
            <Field label="Values" kind={FieldKind::Text} value={Value::from(values.clone())} {hint} {set} />
            if let Some(problem) = &sweeps.problem {
                <p class="problem" role="alert">{ format!("The sweep cannot run: {problem}.") }</p>
            }
            <button class="primary" aria-disabled={(!races.can_start() || build.plan.is_err()).to_string()}>{ "Run the sweep" }</button>
            <small>{ outlook(&values, races, build) }</small>
        </form>
    }
}

/// Says what the button will do, or why it cannot be pressed.
fn outlook(values: &str, races: Overview, build: &BuildState) -> String {
    match &build.plan {
        Err(_) => "The net cannot run. Mend it under Build.".into(),
        Ok(_) if races.is_racing() => "The lanes are at work. Stop ends that.".into(),
        Ok(_) if !races.agents.is_settled() => "Looking for devices…".into(),
        Ok(_) if !races.can_start() => "Tick at least one lane under Race.".into(),
        Ok(plan) => format!(
            "{} of “{}”, each on {}.",
            format::counted(plan::split(values).count(), "race"),
            Race::name_of(plan),
            format::counted(races.ticked_offers().count(), "lane")
        ),
    }
}
