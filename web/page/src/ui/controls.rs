//! Buttons and bars.

use yew::prelude::*;

/// Draws a small button that sends one action.
pub(crate) fn button<A: 'static>(
    text: impl Into<AttrValue>,
    send: &Callback<A>,
    action: impl Fn() -> A + 'static,
) -> Html {
    html! { <button class="small" onclick={send.reform(move |_| action())}>{ text.into() }</button> }
}

/// Draws a bar from 0 to 1, in the colour of the lane around it.
pub(crate) fn bar(fraction: f64) -> Html {
    html! { <svg class="bar" aria-hidden="true"><rect height="100%" width={format!("{:.1}%", 100.0 * fraction.clamp(0.0, 1.0))} /></svg> }
}
