//! Shows which line is which.

use yew::prelude::*;

use super::chart::{Curve, LANE_COLOURS, LineStyle};

/// Returns the CSS classes that give an element this colour and dash.
pub(crate) fn line_class(style: LineStyle) -> String {
    match style {
        LineStyle::Lane(index @ ..LANE_COLOURS) => format!("lane-{index}"),
        LineStyle::Lane(index) => format!("lane-{} dash-{}", index % LANE_COLOURS, index / LANE_COLOURS % 3),
        LineStyle::Earlier(race, lane) => format!("earlier earlier-{race} dash-{}", lane % 3),
    }
}

/// Draws a piece of a line.
pub(crate) fn swatch(style: LineStyle) -> Html {
    html! { <svg class={classes!("swatch", line_class(style))} viewBox="0 0 28 10" aria-hidden="true"><path class="line" d="M2 5H26" /></svg> }
}

pub(crate) fn legend(curves: &[Curve]) -> Html {
    legend_with(curves, str::to_owned)
}

/// Draws a legend in which `name` words each label.
pub(crate) fn legend_with(curves: &[Curve], name: impl Fn(&str) -> String) -> Html {
    html! {
        <ul class="legend">
            for curve in curves {
                <li>{ swatch(curve.style) }{ name(&curve.label) }</li>
            }
        </ul>
    }
}
