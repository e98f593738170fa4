//! The net as a diagram, from the pad through each layer's maps to the answer.

use derby_protocol::catalogue::Part;
use derby_spec::Spec;
use derby_spec::net::LayerKind;
use yew::prelude::*;

use super::column::{self, MEANING};
use super::context::Context;
use super::{answers, closeup, guesses, input, maps, wording};
use crate::build::BuildAction;
use crate::stage::action::StageAction;
use crate::stage::columns::{Placed, Row};
use crate::stage::editing;
use crate::ui::controls::button;
use crate::ui::{format, term, with_terms};

/// With more columns than this the diagram is drawn tighter.
const MOST_ROOMY_COLUMNS: usize = 5;

/// Draws the card, with `pickers` in its heading.
pub(crate) fn card(context: &Context, pickers: Html) -> Html {
    let is_editable = !context.races.is_racing() && !context.locks.locks(Part::Layers);
    html! {
        <section class="card net" aria-labelledby="net">
            <div class="heading">
                <h2 id="net">{ "Inside the " }{ term("neural network") }</h2>
                if let Some(spec) = context.spec() {
                    <small>{ format!("{} ", format::count(spec.parameters())) }{ term("parameters") }</small>
                }
                if is_editable && context.build.can_undo() {
                    <button class="small" data-repeats="" onclick={context.send.build.reform(|_| BuildAction::Undo)}>{ "Undo" }</button>
                }
                { pickers }
            </div>
            if let Err(problem) = &context.build.plan {
                <p class="problem" role="alert">{ format!("The spec cannot run: {problem}") }</p>
            }
            { view(context) }
        </section>
    }
}

/// Draws the diagram alone.
pub(crate) fn view(context: &Context) -> Html {
    let Some(spec) = context.spec() else { return html! {} };
    let row = Row::of(spec.net(), "");
    let opened = context.stage.opened_layer();
    let pointed = spec.net().iter().find(|layer| Some(&layer.path) == context.stage.pointed.as_ref());
    let meaning = match pointed.or(opened.map(|(_, layer)| layer)) {
        Some(layer) => wording::meaning(layer).into(),
        None => with_terms(
            "Each [layer] turns the pictures before it into new ones. Point at one to learn how, or press it to look closer.",
        ),
    };
    html! {
        <>
            <div class={classes!("diagram", (row.columns.len() > MOST_ROOMY_COLUMNS + 1 && opened.is_none()).then_some("tight"))}>
                { input::view(context, &row.leading) }
                { match opened {
                    Some((number, layer)) => closeup::view(context, number, layer),
                    None => layers(context, spec, &row),
                } }
            </div>
            { guesses::obstacle(context).unwrap_or_else(|| html! { <p class="meaning" id={MEANING}>{ meaning }</p> }) }
        </>
    }
}

fn layers(context: &Context, spec: &Spec, row: &Row) -> Html {
    let (last, hidden) = match row.columns.split_last() {
        Some((last, hidden)) if matches!(last.head().layer.kind, LayerKind::Linear { .. }) => (Some(last), hidden),
        _ => (None, &row.columns[..]),
    };
    let before = |index: usize| index.checked_sub(1).map_or(&row.leading, |before| &hidden[before].layers);
    html! {
        <>
            for (index, each) in hidden.iter().enumerate() {
                { column::view(context, each, adder(context, spec, before(index))) }
            }
            <div class="gap">
                if let Some(last) = last {
                    { maps::wires(last.head().layer) }
                    { adder(context, spec, before(hidden.len())) }
                }
            </div>
            { answers::view(context, last) }
        </>
    }
}

/// Draws the button that adds a layer after these, and its offers.
fn adder(context: &Context, spec: &Spec, layers: &[Placed]) -> Html {
    if context.locks.locks(Part::Layers) || context.races.is_racing() {
        return html! {};
    }
    let after = layers.last().map(|last| last.layer.path.clone()).unwrap_or_default();
    let is_open = context.stage.offering.as_ref() == Some(&after);
    let name =
        if after.is_empty() { "Add a layer at the start".into() } else { format!("Add a layer after layer {after}") };
    let toggle = context.send.stage.reform(move |()| StageAction::ToggleOffers(after.clone()));
    let close = toggle.clone();
    let onkeydown = move |event: KeyboardEvent| {
        if is_open && event.key() == "Escape" {
            close.emit(());
        }
    };
    html! {
        <div class="adder" {onkeydown}>
            <button class="round" title={name.clone()} aria-label={name} aria-expanded={is_open.to_string()} onclick={toggle.reform(|_| ())}>{ "+" }</button>
            if is_open {
                <div class="offers card">
                    for (name, edit) in editing::offers(layers, spec.input_shape()) {
                        { button(name, &context.send.build, move || BuildAction::TryEdit(edit.clone())) }
                    }
                </div>
            }
        </div>
    }
}
