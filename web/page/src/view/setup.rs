//! What to train, and where.

use derby_protocol::catalogue::Part;
use derby_spec::presets::SUBSETS;
use derby_spec::{LayerKind, Plan, presets};
use yew::prelude::*;

use super::fields::Menu;
use super::{format, guarded, swatch, tabs};
use crate::model::action::Action;
use crate::model::chart::Mark;
use crate::model::choice::Choice;
use crate::model::offer::Offer;
use crate::model::state::{State, Tab};

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let shortcuts = html! {
        <>
            { tabs::shortcut("Edit the net", Tab::Build, send) }
            { guarded(state, Part::Data, tabs::shortcut("Use your own data", Tab::Data, send)) }
            if state.study.lesson.is_none() {
                { tabs::shortcut("Take a lesson", Tab::Lessons, send) }
            }
        </>
    };
    html! { <>{ network(state, send, shortcuts) }{ guarded(state, Part::Lanes, lanes(state, send)) }</> }
}

pub(super) fn network(state: &State, send: &Callback<Action>, buttons: Html) -> Html {
    html! {
        <fieldset class="card" disabled={state.is_racing()}>
            <legend>{ "Network" }</legend>
            <div class="pickers">
                <fieldset class="guard" disabled={state.study.locks_some_of_the_spec()}>{ preset_picker(&state.choice, send) }</fieldset>
                { guarded(state, Part::Data, subset_picker(&state.choice, send)) }
            </div>
            { match &state.choice.plan {
                Ok(plan) => summary(plan, &state.choice),
                Err(problem) => html! {
                    <p class="problem" role="alert">{ format!("The spec cannot run: {problem}") }</p>
                },
            } }
            <div class="row">{ buttons }</div>
        </fieldset>
    }
}

fn lanes(state: &State, send: &Callback<Action>) -> Html {
    html! {
        <fieldset class="card" disabled={state.is_racing()}>
            <legend>{ "Lanes" }</legend>
            for offer in state.offers() {
                { lane(&offer, state.is_ticked(&offer), send) }
            }
            <label class="option">
                <input type="checkbox" checked={state.all_at_once} onchange={send.reform(|_| Action::ToggleAllAtOnce)} />
                <span>
                    { "All at once" }
                    <small>{ "Otherwise lanes on one processor take turns, which keeps their times fair." }</small>
                </span>
            </label>
        </fieldset>
    }
}

/// The option that stands for whatever else the spec is.
fn custom() -> (String, String) {
    (String::new(), "Your own".into())
}

fn preset_picker(choice: &Choice, send: &Callback<Action>) -> Html {
    let presets = presets::ALL.iter().map(|preset| (preset.name.to_owned(), preset.name.to_owned()));
    let options: Vec<_> = presets.chain(choice.preset.is_none().then(custom)).collect();
    let choose = send.filter_reform(|name: String| presets::find(&name).map(Action::ChoosePreset));
    html! { <Menu label="Preset" {options} value={choice.preset.map_or("", |preset| preset.name).to_owned()} choose={ignore_result(choose)} /> }
}

fn subset_picker(choice: &Choice, send: &Callback<Action>) -> Html {
    let text = |subset: Option<(usize, usize)>| {
        subset.map_or("All".into(), |(train, _)| format!("First {}", format::count(train as u64)))
    };
    let subsets = SUBSETS.iter().enumerate().map(|(index, &subset)| (index.to_string(), text(subset)));
    let chosen = choice.subset();
    let options: Vec<_> = subsets.chain(chosen.is_none().then(custom)).collect();
    let choose =
        send.filter_reform(|index: String| index.parse().ok().map(|index: usize| Action::ChooseSubset(SUBSETS[index])));
    html! { <Menu label="Images" {options} value={chosen.map(|index| index.to_string()).unwrap_or_default()} choose={ignore_result(choose)} /> }
}

fn ignore_result(callback: Callback<String, Option<()>>) -> Callback<String> {
    Callback::from(move |value| callback.emit(value).unwrap_or_default())
}

fn summary(plan: &Plan, choice: &Choice) -> Html {
    let (spec, data) = (plan.spec(), plan.data());
    let about = choice.preset.map(|preset| preset.summary).or(spec.name());
    let facts = [
        ("Parameters", format::count(spec.parameters())),
        ("Train / test", format!("{} / {}", format::count(data.train as u64), format::count(data.test as u64))),
        ("Batch size", format::count(plan.batch_size() as u64)),
        ("Epochs", format::count(spec.epochs() as u64)),
        ("Steps", format::count(plan.total_steps() as u64)),
    ];
    html! {
        <>
            <p class="about">{ about.unwrap_or("A net of your own.") }</p>
            <ol class="layers" aria-label="Layers">
                for layer in spec.layers() {
                    <li title={format!("{} → {}", layer.input, layer.output)}>
                        { layer.kind.name() }
                        if matches!(layer.kind, LayerKind::Conv2d { .. } | LayerKind::Linear { .. }) {
                            <b>{ format!(" {}", layer.output.channels()) }</b>
                        }
                    </li>
                }
            </ol>
            <dl class="facts">
                for (name, value) in facts {
                    <div><dt>{ name }</dt><dd>{ value }</dd></div>
                }
            </dl>
        </>
    }
}

fn lane(offer: &Offer, ticked: bool, send: &Callback<Action>) -> Html {
    let name = offer.lane.clone();
    let onchange = send.reform(move |_| Action::ToggleLane(name.clone()));
    html! {
        <label class={classes!("option", offer.venue.is_err().then_some("unavailable"))}>
            <input type="checkbox" name="lane" value={offer.lane.clone()} checked={ticked} disabled={offer.venue.is_err() && !ticked} {onchange} />
            <span>
                <span class="lane-name">{ &offer.lane }{ swatch(Mark::Lane(offer.index)) }</span>
                { match &offer.venue {
                    Err(problem) => html! { <small>{ problem }</small> },
                    Ok(venue) => html! {
                        <>
                            <small>{ format!("{} · {}", venue.device.name, venue.device.detail) }</small>
                            if let Some(queue) = offer.queue {
                                <small>{ format::queue(queue) }</small>
                            }
                            if !venue.device.caution.is_empty() {
                                <small class="caution">{ &venue.device.caution }</small>
                            }
                            if venue.device.software {
                                <small class="caution">{ "Software GPU: the CPU emulates it, very slowly." }</small>
                            }
                        </>
                    },
                } }
            </span>
        </label>
    }
}
