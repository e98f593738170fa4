//! One column of the diagram: a layer's maps, its name, and the buttons that resize and remove it.

use derby_protocol::catalogue::Part;
use derby_spec::net::LayerKind;
use yew::prelude::*;

use super::context::Context;
use super::{maps, wording};
use crate::build::BuildAction;
use crate::build::draft::Edit;
use crate::stage::action::StageAction;
use crate::stage::columns::{Column, Placed};
use crate::stage::editing;
use crate::ui::{focus, format};

/// The ID of the sentence that says what the layer under the pointer does.
pub(super) const MEANING: &str = "layer-meaning";

/// The ID of the button that closes an open layer.
pub(super) const CLOSE: &str = "close-layer";

/// `gap` stands on the wires that lead to it.
pub(super) fn view(context: &Context, column: &Column, gap: Html) -> Html {
    let head = column.head().layer;
    let shown = column.shown();
    let scene = context.stage.scene.as_ref();
    let sheet = scene.and_then(|scene| scene.maps.iter().find(|(number, _)| *number == shown.number));
    let title = wording::title(head);
    let name = format!("{title} {}", head.path);
    let size = match head.kind {
        LayerKind::Conv2d { channels, .. } => format::counted(channels, "filter"),
        LayerKind::Linear { units, .. } => format::counted(units, "unit"),
        LayerKind::Residual => format::counted(column.blocks().count(), "block"),
        _ if head.output.area() == 1 => format::counted(head.output.channels, "value"),
        _ => format!("{}×{}", head.output.rows, head.output.columns),
    };
    let [smaller, larger] = [false, true].map(|is_larger| editing::resized(column, is_larger));
    let can_resize = larger.is_some();
    let face = html! {
        <>
            <b>{ title }</b>
            { maps::view(shown.layer.output, sheet.map(|(_, sheet)| sheet), &format!("What {name} makes of the input")) }
        </>
    };
    html! {
        <>
            <div class="gap">{ maps::wires(head) }{ gap }</div>
            <div class="column" data-column={head.path.clone()}>
                { opener(context, column.head(), title, "face", face) }
                <div class="sizer">
                    { can_resize.then(|| tool(context, "−", format!("Shrink {name}"), smaller)) }
                    <span>{ size }</span>
                    { can_resize.then(|| tool(context, "+", format!("Grow {name}"), larger)) }
                </div>
                { chips(context, column.tail()) }
                <span class="remover">{ tool(context, "×", format!("Remove {name}"), Some(editing::removed(column))) }</span>
            </div>
        </>
    }
}

/// Draws the small layers, which have no maps of their own.
pub(super) fn chips(context: &Context, layers: &[Placed]) -> Html {
    html! {
        <div class="chips">
            for &placed in layers {
                { opener(context, placed, wording::title(placed.layer), "chip", wording::title(placed.layer).into()) }
            }
        </div>
    }
}

/// Draws a button that explains a layer when it is pointed at, and opens it when it is pressed. `face` shows `title`.
pub(super) fn opener(context: &Context, placed: Placed, title: &str, class: &'static str, face: Html) -> Html {
    let send = &context.send.stage;
    let path = &placed.layer.path;
    let point = |path: Option<String>| {
        let send = send.clone();
        move || send.emit(StageAction::Point(path.clone()))
    };
    let [enter, focus] = [(); 2].map(|()| point(Some(path.clone())));
    let [leave, blur] = [(); 2].map(|()| point(None));
    let opened = path.clone();
    let onclick = send.reform(move |_| {
        focus::focus_soon(CLOSE);
        StageAction::Open(Some(opened.clone()))
    });
    html! {
        <button
            {class} id={format!("layer-{path}")} aria-label={format!("Open {title} {path}")} aria-describedby={MEANING} {onclick}
            onpointerenter={move |_| enter()} onfocus={move |_| focus()} onpointerleave={move |_| leave()} onblur={move |_| blur()}
        >{ face }</button>
    }
}

/// Draws a button that edits the net, unless the layers are locked. It is disabled in a race, and without an edit.
pub(super) fn tool(context: &Context, text: &'static str, name: String, edit: Option<Edit>) -> Html {
    if context.locks.locks(Part::Layers) {
        return html! {};
    }
    let edit = edit.filter(|_| !context.races.is_racing());
    let is_off = edit.is_none();
    let onclick = edit.map(|edit| context.send.build.reform(move |_| BuildAction::TryEdit(edit.clone())));
    let is_sign = text.chars().count() == 1;
    html! {
        <button
            class={if is_sign { "round" } else { "small" }} data-repeats={matches!(text, "+" | "−").then_some("")}
            title={name.clone()} aria-label={name} aria-disabled={is_off.to_string()} {onclick}
        >{ text }</button>
    }
}
