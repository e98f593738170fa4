//! The Inside view: the pad, what each lane's net makes of it, and what goes on inside one of them.

use derby_studio::Sheet;
use yew::prelude::*;

use super::model::{self, Context};
use crate::data::ClassNames;
use crate::inspect::action::InspectAction;
use crate::inspect::state::{InspectState, Model};
use crate::shell::Loadable;
use crate::ui::chart::LineStyle;
use crate::ui::controls::{bar, button};
use crate::ui::fields::{self, Files};
use crate::ui::format;
use crate::ui::legend::{line_class, swatch};
use crate::ui::pad::Pad;
use crate::ui::tiles::Tiles;

/// The most classes that get a bar. Of a set with more, these are the likeliest, in that order.
const MOST_BARS: usize = 10;

/// The most rows or columns of the picture that are drawn.
const PICTURE_SIDE: usize = 256;

/// `pick` takes the change of the file input for a picture.
pub(crate) fn view(
    inspect: &InspectState,
    context: Context,
    send: &Callback<InspectAction>,
    pick: &Callback<Event>,
) -> Html {
    let Some(model) = inspect.model().filter(|_| context.can_look()) else { return model::placeholder(context) };
    let shape = model.spec.image_shape();
    let input = Sheet::of_images_within(shape, &inspect.image().unwrap_or_else(|| vec![0; shape.size()]), PICTURE_SIDE);
    let input = html! { <Tiles sheet={input} label="The net's input" /> };
    let given = if inspect.pad.is_drawn_on(shape) { "drawing" } else { "picture" };
    html! {
        <>
            <div class="drawing">
                if model.reads_drawings() {
                    <div>
                        <Pad strokes={if inspect.pad.is_drawn_on(shape) { inspect.pad.drawing.strokes.clone() } else { Vec::new() }} draw={send.reform(|(point, is_first)| InspectAction::Pen { point, is_first })} />
                        <small id="pad-keys">{ "By keyboard: the arrows move the pen, and Space lowers or lifts it." }</small>
                    </div>
                    <div class="input">
                        { input }
                        <small>{ "What the nets see: 28×28 pixels." }</small>
                        { fields::checkbox("Scale and centre, as in MNIST", !inspect.pad.drawing.is_raw, send.reform(|_| InspectAction::ToggleRaw)) }
                        { button("Clear", send, || InspectAction::Wipe) }
                    </div>
                } else {
                    <div class="input picture">
                        { input }
                        { fields::file_button("Choose a picture", Files::Picture, pick) }
                        <small>{ format!("Or drop one on the page. Its middle is scaled to the set's {shape}, and it stays in this browser.") }</small>
                    </div>
                }
                <div class="opinions">
                    for model in &inspect.models {
                        { opinion(inspect, model, context.data.class_names(&model.spec), send) }
                    }
                </div>
            </div>
            <div class="row heading">
                { model::menu(inspect, send) }
                if matches!(model.filters, Loadable::Loaded(_)) {
                    { model::exports(model, context, send) }
                }
            </div>
            <h3>{ "Layer by layer" }</h3>
            <small>{ format!("Each layer's answer to your {given}. Orange is above zero, blue below, and dark is zero.") }</small>
            { sheets("activations", inspect.reading.iter().flat_map(|reading| &reading.layers)) }
            if let Loadable::Loaded(filters) = &model.filters && !filters.is_empty() {
                <h3>{ "Filters" }</h3>
                <small>{ "The patterns that the net has learnt to look for." }</small>
                { sheets("filters", filters.iter()) }
            }
        </>
    }
}

fn opinion(inspect: &InspectState, model: &Model, names: ClassNames, send: &Callback<InspectAction>) -> Html {
    let read =
        inspect.reading.iter().flat_map(|reading| &reading.probabilities).find(|(digest, _)| *digest == model.digest);
    let mut chances: Vec<_> = read.iter().flat_map(|(_, chances)| chances.iter().copied().enumerate()).collect();
    chances.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = chances.first().copied().filter(|&(_, chance)| chance > 0.0);
    if chances.len() <= MOST_BARS {
        chances.sort_by_key(|&(class, _)| class);
    }
    chances.truncate(MOST_BARS);
    html! {
        <div class={classes!("opinion", names.are_known().then_some("named"), line_class(LineStyle::Lane(model.index)))} data-model={model.name.clone()} data-prediction={best.map(|(class, _)| class.to_string())}>
            <div class="lane-name">{ swatch(LineStyle::Lane(model.index)) }{ &model.name }</div>
            if let Some(steps) = model.step {
                <small>{ format!("{} {}.", if model.is_stopped { "Stopped after" } else { "After" }, format::counted(steps, "step")) }</small>
            }
            <p class="guess" aria-live="polite">
                { match (&model.filters, best) {
                    (Loadable::Loaded(_), Some((class, chance))) => html! { <><b>{ names.of(class) }</b>{ format!(" {:.0}% sure", 100.0 * chance) }</> },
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
                    <li><span title={names.of(class)}>{ names.of(class) }</span>{ bar(chance.into()) }<span>{ format!("{:.0}%", 100.0 * chance) }</span></li>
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
