//! The component that joins the views to the runtime.

use std::rc::Rc;

use yew::prelude::*;

use crate::app::{self, Action};
use crate::io::Runtime;

#[derive(PartialEq, Properties)]
pub(crate) struct RootProps {
    pub runtime: Rc<Runtime>,
}

/// Draws the state. The views borrow it for one call, so long series are never copied.
#[component]
pub(crate) fn Root(RootProps { runtime }: &RootProps) -> Html {
    let redraw = use_force_update();
    use_effect_with(Rc::clone(runtime), move |runtime| {
        runtime.on_change(Callback::from(move |()| redraw.force_update()))
    });
    let send = use_callback(Rc::clone(runtime), |action: Action, runtime| runtime.dispatch(action));
    let pick = use_callback(Rc::clone(runtime), |(event, kind), runtime| runtime.pick_files(&event, kind));
    app::view(&runtime.state(), &send, &pick)
}
