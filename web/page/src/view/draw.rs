//! The Draw tab: the pad, what each lane's net makes of it, and what goes on inside one of them.

use derby_studio::Sheet;
use yew::prelude::*;

use super::fields::{self, Menu};
use super::pad::Pad;
use super::tiles::Tiles;
use super::{bar, button, format, mark_class, swatch};
use crate::model::action::Action;
use crate::model::chart::Mark;
use crate::model::inside::{Asked, InsideAction, Model};
use crate::model::state::State;

/// Of a set with more classes, the likeliest.
const MOST_BARS: usize = 10;

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let (inside, send) = (&state.inside, send.reform(Action::Inside));
    let Some(model) = inside.model().filter(|_| can_look(state)) else { return waiting(state) };
    let input = inside.drawing.image().unwrap_or([0; 784]);
    let input = Sheet { side: 28, shades: input.into(), ..Sheet::default() };
    html! {
        <>
            <div class="drawing">
                <div>
                    <Pad strokes={inside.drawing.strokes.clone()} send={send.clone()} />
                    <small id="pad-keys">{ "By keyboard: the arrows move the pen, and Space lowers or lifts it." }</small>
                </div>
                <div class="input">
                    <Tiles sheet={input} label="The net's input" />
                    <small>{ "What the nets see: 28×28 pixels." }</small>
                    { fields::checkbox("Scale and centre, as in MNIST", !inside.drawing.is_raw, send.reform(|_| InsideAction::ToggleRaw)) }
                    { button("Clear", &send, || InsideAction::Wipe) }
                </div>
                <div class="opinions">
                    for model in &inside.models {
                        { opinion(state, model, &send) }
                    }
                </div>
            </div>
            <div class="row heading">
                { model_menu(state, &send) }
                if matches!(model.filters, Asked::Got(_)) {
                    { button("Save weights", &send, || InsideAction::SaveWeights) }
                }
            </div>
            <h3>{ "Layer by layer" }</h3>
            <small>{ "Each layer's answer to your drawing. Orange is above zero, blue below, and dark is zero." }</small>
            { sheets("activations", inside.reading.iter().flat_map(|reading| &reading.layers)) }
            if let Asked::Got(filters) = &model.filters && !filters.is_empty() {
                <h3>{ "Filters" }</h3>
                <small>{ "The patterns that the net has learnt to look for." }</small>
                { sheets("filters", filters.iter()) }
            }
        </>
    }
}

pub(super) fn can_look(state: &State) -> bool {
    state.hardware.has_simd && !state.is_racing()
}

/// Why there is nothing to look at.
pub(super) fn waiting(state: &State) -> Html {
    let text = match () {
        () if !state.hardware.has_simd => {
            "This browser is too old for WebAssembly SIMD, which looking inside a net needs. Update it."
        }
        () if state.is_racing() => "When the race is over, you can try the trained nets here.",
        () => {
            "Finish a race, and then draw digits for its nets to read, watch their layers at work, and see what they get wrong."
        }
    };
    html! { <p class="empty">{ text }</p> }
}

pub(super) fn model_menu(state: &State, send: &Callback<InsideAction>) -> Html {
    let options: Vec<_> =
        state.inside.models.iter().enumerate().map(|(index, model)| (index.to_string(), model.name.clone())).collect();
    let choose = send.reform(|index: String| InsideAction::Choose(index.parse().unwrap_or_default()));
    html! { <Menu label="Look inside" {options} value={state.inside.chosen.to_string()} {choose} /> }
}

pub(super) fn failure(problem: &str, send: &Callback<InsideAction>) -> Html {
    html! { <p class="problem">{ format!("The net cannot be shown: {problem}. ") }{ button("Try again", send, || InsideAction::Retry) }</p> }
}

fn opinion(state: &State, model: &Model, send: &Callback<InsideAction>) -> Html {
    let read = state
        .inside
        .reading
        .iter()
        .flat_map(|reading| &reading.probabilities)
        .find(|(digest, _)| *digest == model.digest);
    let mut chances: Vec<_> = read.iter().flat_map(|(_, chances)| chances.iter().copied().enumerate()).collect();
    chances.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = chances.first().copied().filter(|&(_, chance)| chance > 0.0);
    chances.truncate(MOST_BARS);
    chances.sort_by_key(|&(class, _)| class);
    html! {
        <div class={classes!("opinion", mark_class(Mark::Lane(model.index)))} data-model={model.name.clone()} data-prediction={best.map(|(class, _)| class.to_string())}>
            <div class="lane-name">{ swatch(Mark::Lane(model.index)) }{ &model.name }</div>
            if let Some(steps) = model.stopped_at {
                <small>{ format!("Stopped after {}.", format::counted(steps, "step")) }</small>
            }
            <p class="guess" aria-live="polite">
                { match (&model.filters, best) {
                    (Asked::Got(_), Some((class, chance))) => html! { <><b>{ class }</b>{ format!(" {:.0}% sure", 100.0 * chance) }</> },
                    (Asked::Got(_), None) => html! { <small>{ "Nothing to read yet." }</small> },
                    (Asked::Failed(_), _) => html! {},
                    _ => html! { <small>{ "Loading its weights…" }</small> },
                } }
            </p>
            if let Asked::Failed(problem) = &model.filters {
                { failure(problem, send) }
            }
            <ul>
                for (class, chance) in chances {
                    <li><span>{ class }</span>{ bar(chance.into()) }<span>{ format!("{:.0}%", 100.0 * chance) }</span></li>
                }
            </ul>
        </div>
    }
}

fn sheets<'a>(class: &'static str, sheets: impl Iterator<Item = &'a Sheet>) -> Html {
    html! {
        <div class={classes!("sheets", class)}>
            for sheet in sheets {
                <figure><figcaption><small>{ &sheet.title }</small></figcaption><Tiles sheet={sheet.clone()} label={sheet.title.clone()} /></figure>
            }
        </div>
    }
}
