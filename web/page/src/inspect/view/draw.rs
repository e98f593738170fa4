//! The Draw tab: the pad, what each lane's net makes of it, and what goes on inside one of them.

use derby_studio::Sheet;
use yew::prelude::*;

use super::model::{self, Context};
use super::pad::Pad;
use crate::inspect::action::InspectAction;
use crate::inspect::state::{InspectState, Model};
use crate::shell::Loadable;
use crate::ui::chart::LineStyle;
use crate::ui::controls::{bar, button};
use crate::ui::legend::{line_class, swatch};
use crate::ui::tiles::Tiles;
use crate::ui::{fields, format};

/// The most classes that get a bar. Of a set with more, these are the likeliest.
const MOST_BARS: usize = 10;

pub(crate) fn view(inspect: &InspectState, context: Context, send: &Callback<InspectAction>) -> Html {
    let Some(model) = inspect.model().filter(|_| context.can_look()) else { return model::placeholder(context) };
    let input = inspect.drawing.image().unwrap_or([0; 784]);
    let input = Sheet { side: 28, shades: input.into(), ..Sheet::default() };
    html! {
        <>
            <div class="drawing">
                <div>
                    <Pad strokes={inspect.drawing.strokes.clone()} send={send.clone()} />
                    <small id="pad-keys">{ "By keyboard: the arrows move the pen, and Space lowers or lifts it." }</small>
                </div>
                <div class="input">
                    <Tiles sheet={input} label="The net's input" />
                    <small>{ "What the nets see: 28×28 pixels." }</small>
                    { fields::checkbox("Scale and centre, as in MNIST", !inspect.drawing.is_raw, send.reform(|_| InspectAction::ToggleRaw)) }
                    { button("Clear", send, || InspectAction::Wipe) }
                </div>
                <div class="opinions">
                    for model in &inspect.models {
                        { opinion(inspect, model, send) }
                    }
                </div>
            </div>
            <div class="row heading">
                { model::menu(inspect, send) }
                if matches!(model.filters, Loadable::Loaded(_)) {
                    { button("Save weights", send, || InspectAction::SaveWeights) }
                }
            </div>
            <h3>{ "Layer by layer" }</h3>
            <small>{ "Each layer's answer to your drawing. Orange is above zero, blue below, and dark is zero." }</small>
            { sheets("activations", inspect.reading.iter().flat_map(|reading| &reading.layers)) }
            if let Loadable::Loaded(filters) = &model.filters && !filters.is_empty() {
                <h3>{ "Filters" }</h3>
                <small>{ "The patterns that the net has learnt to look for." }</small>
                { sheets("filters", filters.iter()) }
            }
        </>
    }
}

fn opinion(inspect: &InspectState, model: &Model, send: &Callback<InspectAction>) -> Html {
    let read =
        inspect.reading.iter().flat_map(|reading| &reading.probabilities).find(|(digest, _)| *digest == model.digest);
    let mut chances: Vec<_> = read.iter().flat_map(|(_, chances)| chances.iter().copied().enumerate()).collect();
    chances.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = chances.first().copied().filter(|&(_, chance)| chance > 0.0);
    chances.truncate(MOST_BARS);
    chances.sort_by_key(|&(class, _)| class);
    html! {
        <div class={classes!("opinion", line_class(LineStyle::Lane(model.index)))} data-model={model.name.clone()} data-prediction={best.map(|(class, _)| class.to_string())}>
            <div class="lane-name">{ swatch(LineStyle::Lane(model.index)) }{ &model.name }</div>
            if let Some(steps) = model.stopped_at {
                <small>{ format!("Stopped after {}.", format::counted(steps, "step")) }</small>
            }
            <p class="guess" aria-live="polite">
                { match (&model.filters, best) {
                    (Loadable::Loaded(_), Some((class, chance))) => html! { <><b>{ class }</b>{ format!(" {:.0}% sure", 100.0 * chance) }</> },
                    (Loadable::Loaded(_), None) => html! { <small>{ "Nothing to read yet." }</small> },
                    (Loadable::Failed(_), _) => html! {},
                    _ => html! { <small>{ "Loading its weights…" }</small> },
                } }
            </p>
            if let Loadable::Failed(problem) = &model.filters {
                { model::failure(problem, send) }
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
