//! The choice of a model, and why there may be none to look into.

use std::rc::Rc;

use derby_studio::Format;
use yew::prelude::*;

use crate::data::DataState;
use crate::inspect::action::InspectAction;
use crate::inspect::state::{InspectState, Model};
use crate::ui::controls::button;
use crate::ui::fields::Menu;

/// What these views may read of the rest of the page.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub data: &'a DataState,
    pub has_simd: bool,
    pub is_racing: bool,
}

impl Context<'_> {
    pub(super) fn can_look(self) -> bool {
        self.has_simd && !self.is_racing
    }
}

/// Says why there is nothing to look at.
pub(super) fn placeholder(context: Context) -> Html {
    let text = if !context.has_simd {
        "This browser is too old for WebAssembly SIMD, which looking inside a net needs. Update it."
    } else if context.is_racing {
        "Pause the race or wait for its end, and you can try its nets here."
    } else {
        "Press Start. Then you can draw digits for each lane's net to read, watch their layers at work, and see what they get wrong."
    };
    html! { <p class="empty">{ text }</p> }
}

pub(super) fn menu(inspect: &InspectState, send: &Callback<InspectAction>) -> Html {
    let options: Vec<_> =
        inspect.models.iter().enumerate().map(|(index, model)| (index.to_string(), model.name.clone())).collect();
    let choose = send.reform(|index: String| InspectAction::Choose(index.parse().unwrap_or_default()));
    html! { <Menu label="Look inside" {options} value={inspect.chosen.to_string()} {choose} /> }
}

/// Shows the buttons that save a model.
pub(super) fn exports(model: &Model, context: Context, send: &Callback<InspectAction>) -> Html {
    let set = model.spec.source().and_then(|source| context.data.find(&source.digest));
    let details = Rc::new(set.map(|set| set.details.clone()));
    let formats =
        [("Save weights", Format::Safetensors), ("Export ONNX", Format::Onnx), ("Export PyTorch", Format::PyTorch)];
    let buttons = formats.into_iter().map(|(label, format)| {
        let details = Rc::clone(&details);
        button(label, send, move || InspectAction::Export(format, (*details).clone()))
    });
    buttons.collect()
}

pub(super) fn failure(problem: &str, send: &Callback<InspectAction>) -> Html {
    html! { <p class="problem">{ format!("The net cannot be shown: {problem}. ") }{ button("Try again", send, || InspectAction::Retry) }</p> }
}
