//! One layer, opened: a convolution at work, the inside of a residual, or any other layer's input and output.

use derby_spec::net::{Layer, LayerKind};
use derby_studio::{Closeup, Sheet};
use yew::prelude::*;

use super::column::{self, CLOSE};
use super::context::Context;
use super::kernel::{Geometry, SlidingKernel};
use super::{maps, wording};
use crate::build::draft::Edit;
use crate::stage::action::StageAction;
use crate::stage::columns::{self, Row};
use crate::stage::editing;
use crate::ui::tiles::Tiles;
use crate::ui::{focus, term, term_for};

pub(super) fn view(context: &Context, number: usize, layer: &Layer) -> Html {
    let parent = columns::parent_of(&layer.path).map(str::to_owned);
    let own = format!("layer-{}", layer.path);
    let close = context.send.stage.reform(move |()| {
        focus::focus_soon(own.clone());
        StageAction::Open(parent.clone())
    });
    let on_escape = close.clone();
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Escape" {
            on_escape.emit(());
        }
    };
    let closeup = of_layer(context, number);
    let body = match layer.kind {
        LayerKind::Residual => block(context, layer),
        LayerKind::Conv2d { .. } => kernel(context, layer, closeup),
        _ => before_and_after(layer, closeup),
    };
    html! {
        <div class="closeup" data-closeup={layer.path.clone()} {onkeydown}>
            <div class="heading">
                <button class="small" id={CLOSE} onclick={close.reform(|_| ())}>{ "← Back" }</button>
                <h3>{ format!("{} {}", wording::title(layer), layer.path) }</h3>
                <small>{ format!("{} → {}", layer.input, layer.output) }</small>
                { tools(context, layer) }
            </div>
            { body }
        </div>
    }
}

/// Draws the net's first convolution at work, for a lesson.
pub(crate) fn first_kernel(context: &Context) -> Html {
    let Some((number, layer)) = context.stage.first_filtering_layer() else { return html! {} };
    kernel(context, layer, of_layer(context, number))
}

/// Draws the filters of the net's first layer with weights, for a lesson.
pub(crate) fn first_filters(context: &Context) -> Html {
    let closeup = context.stage.first_filtering_layer().and_then(|(number, _)| of_layer(context, number));
    closeup.and_then(|closeup| closeup.filters.as_ref()).map(filters).unwrap_or_default()
}

fn of_layer<'a>(context: &Context<'a>, number: usize) -> Option<&'a Closeup> {
    context.stage.scene.as_ref()?.closeup.as_ref().filter(|closeup| closeup.layer == number)
}

fn tools(context: &Context, layer: &Layer) -> Html {
    let name = format!("{} {}", wording::title(layer), layer.path);
    let resize = |kernel: Option<usize>| kernel.map(|kernel| editing::set(&layer.path, "kernel", kernel));
    html! {
        <span class="sizer">
            if let LayerKind::Conv2d { kernel, .. } = layer.kind {
                { column::tool(context, "−", format!("Shrink the kernel of {name}"), resize(kernel.checked_sub(2).filter(|&side| side > 0))) }
                <span>{ format!("{kernel}×{kernel} ") }{ term("kernel") }</span>
                { column::tool(context, "+", format!("Grow the kernel of {name}"), resize(Some(kernel + 2))) }
            }
            { column::tool(context, "Remove", format!("Remove {name}"), Some(Edit::RemoveLayer(layer.path.clone()))) }
        </span>
    }
}

fn kernel(context: &Context, layer: &Layer, closeup: Option<&Closeup>) -> Html {
    let (LayerKind::Conv2d { kernel, stride, padding, .. }, Some(closeup)) = (layer.kind, closeup) else {
        return html! {};
    };
    let geometry = Geometry { kernel, stride, padding, input: layer.input, output: layer.output };
    html! { <SlidingKernel {geometry} closeup={closeup.clone()} is_still={context.stage.spares_cores} /> }
}

fn filters(sheet: &Sheet) -> Html {
    html! {
        <figure class="templates">
            <figcaption>{ "What it looks for: its " }{ term("weights") }</figcaption>
            <Tiles sheet={sheet.clone()} label="The layer's weights, as pictures" />
        </figure>
    }
}

fn before_and_after(layer: &Layer, closeup: Option<&Closeup>) -> Html {
    let side = |caption: &'static str, shape, sheet: Option<&Sheet>| {
        html! { <figure><figcaption>{ caption }</figcaption>{ maps::view(shape, sheet, caption) }</figure> }
    };
    html! {
        <div class="stages">
            { match closeup.and_then(|closeup| closeup.filters.as_ref()) {
                Some(sheet) => filters(sheet),
                None => side("What goes in", layer.input, closeup.map(|closeup| &closeup.input)),
            } }
            <span class="sign" aria-hidden="true">{ "→" }</span>
            { side("What comes out", layer.output, closeup.map(|closeup| &closeup.output)) }
            <small>{ "Orange is above zero, blue below, and dark is zero." }</small>
        </div>
    }
}

/// Draws a residual's own layers, under the shortcut that passes them by.
fn block(context: &Context, residual: &Layer) -> Html {
    let Some(spec) = context.spec() else { return html! {} };
    let row = Row::of(spec.net(), &format!("{}.layers.", residual.path));
    let shortcut = Row::of(spec.net(), &format!("{}.shortcut.", residual.path));
    let shortcut: Vec<_> =
        shortcut.leading.into_iter().chain(shortcut.columns.into_iter().flat_map(|each| each.layers)).collect();
    let around = Row::of(spec.net(), columns::prefix_of(&residual.path));
    let folded = around.columns.iter().find(|each| each.blocks().any(|block| block.layer.path == residual.path));
    let blocks: Vec<_> = folded.iter().flat_map(|folded| folded.blocks()).collect();
    html! {
        <>
            <div class="shortcut">
                <span>{ term_for("The shortcut", "residual") }{ if shortcut.is_empty() { " adds the input as it is" } else { " adds the input after" } }</span>
                { column::chips(context, &shortcut) }
                if blocks.len() > 1 {
                    <span class="blocks" role="group" aria-label="Blocks">
                        for (index, block) in blocks.iter().enumerate() {
                            <button
                                class="chip" aria-pressed={(block.layer.path == residual.path).to_string()}
                                onclick={let path = block.layer.path.clone(); context.send.stage.reform(move |_| StageAction::Open(Some(path.clone())))}
                            >{ format!("Block {}", index + 1) }</button>
                        }
                    </span>
                }
            </div>
            <div class="diagram tight">
                { column::chips(context, &row.leading) }
                { for row.columns.iter().map(|each| column::view(context, each, html! {})) }
                <div class="gap">{ maps::wires(residual) }</div>
                <span class="sum" aria-hidden="true">{ "+" }</span>
            </div>
        </>
    }
}
