//! A layer's feature maps, and the wires that lead to them.

use derby_spec::net::{Layer, LayerKind, Shape};
use derby_studio::{Palette, Sheet};
use yew::prelude::*;

use crate::ui::tiles::Tiles;

/// These are the studio's limits too. They size the dark maps that stand in until its first answer.
const MOST_MAPS: usize = 16;
const MOST_UNITS: usize = 64;

/// The wires that end on each side of a gap.
const WIRE_ENDS: usize = 4;

/// Draws values of this shape: a picture for each channel, or a dot for each unit.
pub(super) fn view(shape: Shape, sheet: Option<&Sheet>, label: &str) -> Html {
    if shape.area() == 1 {
        return units(shape.channels.min(MOST_UNITS), sheet, label);
    }
    let count = shape.channels.min(MOST_MAPS);
    let dark = || Sheet { rows: 1, columns: 1, shades: vec![128; count], palette: Palette::Signed, ..Sheet::default() };
    let size = match shape.rows.max(shape.columns) {
        20.. => "large",
        8.. => "medium",
        _ => "small",
    };
    html! {
        <span class={classes!("maps", size, format!("across-{}", count.div_ceil(4)))}>
            <Tiles sheet={sheet.cloned().unwrap_or_else(dark)} label={label.to_owned()} />
        </span>
    }
}

fn units(count: usize, sheet: Option<&Sheet>, label: &str) -> Html {
    let rows = count.min(if count > 32 { 8 } else { 10 }).max(1);
    let rows = if count.is_multiple_of(8) { rows.min(8) } else { rows };
    let dot = |unit: usize| {
        let shade = sheet.and_then(|sheet| sheet.shades.get(unit).copied()).unwrap_or(128);
        let [x, y] = [unit / rows, unit % rows].map(|place| (10 * place + 5).to_string());
        let strength = format!("{:.2}", f32::from(shade.abs_diff(128)) / 127.0);
        html! { <circle class={if shade < 128 { "below" } else { "above" }} cx={x} cy={y} r="3.6" fill-opacity={strength} /> }
    };
    let view_box = format!("-2 -2 {} {}", 10 * count.div_ceil(rows) + 4, 10 * rows + 4);
    html! {
        <svg class="units" viewBox={view_box} role="img" aria-label={label.to_owned()}>
            <rect x="-2" y="-2" width="100%" height="100%" rx="4" />
            { for (0..count).map(dot) }
        </svg>
    }
}

/// Draws the way into a layer: from everywhere to everywhere if it mixes its channels, and otherwise straight across.
pub(super) fn wires(layer: &Layer) -> Html {
    let mixes = matches!(layer.kind, LayerKind::Conv2d { .. } | LayerKind::Linear { .. } | LayerKind::Residual);
    let ends = |shape: Shape| {
        let count = shape.channels.min(WIRE_ENDS);
        (0..count).map(move |end| (2 * end + 1) * 50 / count)
    };
    let pairs = ends(layer.input).flat_map(|from| ends(layer.output).map(move |to| (from, to)));
    let wires = pairs.filter(|(from, to)| mixes || from == to);
    let path: String = wires.map(|(from, to)| format!("M0 {from}C50 {from} 50 {to} 100 {to}")).collect();
    html! { <svg class="wires" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true"><path d={path} /></svg> }
}
