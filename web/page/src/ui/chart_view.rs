//! One chart, with a crosshair for pointer and keyboard.

use std::fmt::Write;
use std::rc::Rc;

use web_sys::Element;
use yew::prelude::*;

use super::chart::{Chart, Curve};
use super::format;
use super::legend::{line_class, swatch};
use super::term::term;

/// The most points of a curve that shows each as a dot.
const MOST_DOTS: usize = 40;

/// How far an arrow key moves the crosshair, in percent of the chart's width.
const KEY_STEP: f64 = 2.0;

/// What a chart shows until it has a point: the usual shape of its curve, and how to read it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Sketch {
    path: &'static str,
    text: &'static str,
}

impl Sketch {
    pub(crate) fn falling(text: &'static str) -> Self {
        Self { path: "M0 6C10 74 24 88 100 93", text }
    }

    pub(crate) fn rising(text: &'static str) -> Self {
        Self { path: "M0 90C10 22 24 9 100 6", text }
    }

    pub(crate) fn dipping(text: &'static str) -> Self {
        Self { path: "M0 6C8 70 20 88 52 88S88 82 100 76", text }
    }

    pub(crate) fn level(text: &'static str) -> Self {
        Self { path: "M0 30C3 16 8 14 100 14M0 90C3 84 8 83 100 83", text }
    }

    fn view(self) -> Html {
        html! {
            <div class="frame sketch">
                <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true"><path d={self.path} /></svg>
                <p>{ self.text }</p>
            </div>
        }
    }
}

#[derive(PartialEq, Properties)]
pub(crate) struct ChartProps {
    #[prop_or_default]
    pub id: Option<&'static str>,
    pub title: &'static str,
    pub note: AttrValue,
    /// What the horizontal axis counts.
    pub unit: &'static str,
    pub chart: Rc<Chart>,
    #[prop_or_default]
    pub sketch: Option<Sketch>,
    /// The name of a button that saves it as a picture, and what that does.
    #[prop_or_default]
    pub save: Option<(AttrValue, Callback<()>)>,
}

/// Draws a chart. Text and dots are placed in percent and lines are stretched, so it fits any box unmeasured.
#[component]
pub(crate) fn ChartView(ChartProps { id, title, note, unit, chart, sketch, save }: &ChartProps) -> Html {
    let Chart { curves, x, y, faint, levels, marks, changes } = &**chart;
    let frame = use_node_ref();
    let cursor = use_state_eq(|| None::<f64>);
    let setter = cursor.setter();
    let node = frame.clone();
    let point =
        Callback::from(move |event: PointerEvent| {
            let bounds = node.cast::<Element>().map(|frame| frame.get_bounding_client_rect());
            setter.set(bounds.map(|bounds| {
                (100.0 * (f64::from(event.client_x()) - bounds.left()) / bounds.width()).clamp(0.0, 100.0)
            }));
        });
    let setter = cursor.setter();
    let place = cursor.unwrap_or(100.0);
    let onkeydown = Callback::from(move |event: KeyboardEvent| {
        let moved = [("ArrowLeft", place - KEY_STEP), ("ArrowRight", place + KEY_STEP), ("Home", 0.0), ("End", 100.0)];
        if let Some((_, place)) = moved.into_iter().find(|(key, _)| *key == event.key()) {
            event.prevent_default();
            setter.set(Some(place.clamp(0.0, 100.0)));
        }
    });
    let setter = cursor.setter();
    let hide = Callback::from(move |()| setter.set(None));
    // A finger always leaves, and then it is no longer in the way.
    let leave = {
        let hide = hide.clone();
        Callback::from(move |event: PointerEvent| {
            if event.pointer_type() != "touch" {
                hide.emit(())
            }
        })
    };
    let left = |value: f64| format!("{:.2}%", x.place(value));
    let top = |value: f64| format!("{:.2}%", 100.0 - y.place(value));
    let path = |curve: &Curve| {
        curve.points.iter().fold(String::new(), |mut path, &[along, value]| {
            let [across, down] =
                [x.place(along), 100.0 - y.place(value)].map(|percent| (10.0 * percent).round() as i32);
            let _ = write!(path, "{}{across} {down}", if path.is_empty() { 'M' } else { 'L' });
            path
        })
    };
    let near = |place: f64| {
        curves.iter().filter_map(move |curve| {
            Some((curve, curve.near(x.value(place), x.value(place) - x.value(place - KEY_STEP))?))
        })
    };
    if let Some(sketch) = sketch.filter(|_| chart.is_empty()) {
        return html! { <figure id={*id} data-chart={*title}><figcaption>{ term(title) }<small>{ "a sketch, for now" }</small></figcaption>{ sketch.view() }</figure> };
    }
    html! {
        <figure id={*id} data-chart={*title}>
            <figcaption>
                { term(title) }
                <small>{ term(note) }</small>
                if let Some((name, save)) = save {
                    <button class="small quiet" aria-label={name} onclick={save.reform(drop)}>{ "Save" }</button>
                }
            </figcaption>
            <div
                class="frame" ref={frame} tabindex="0" role="group" aria-label={format!("{title}: the arrow keys read its values")}
                onpointermove={point.clone()} onpointerdown={point} {onkeydown}
                onpointerleave={leave}
                onblur={hide.reform(drop)}
            >
                <svg class="plot" role="img" aria-label={format!("{title} by {unit}{}", if note.is_empty() { String::new() } else { format!(" ({note})") })}>
                    for &tick in &y.ticks {
                        <g>
                            <line class="grid" x1="0" x2="100%" y1={top(tick)} y2={top(tick)} />
                            <text class="y" x="-8" y={top(tick)}>{ format::short_tick(tick) }</text>
                        </g>
                    }
                    for &tick in &x.ticks {
                        <text class="x" x={left(tick)} y="100%" dy="18">{ format::short_tick(tick) }</text>
                    }
                    <text class="x" x="50%" y="100%" dy="34">{ *unit }</text>
                    for &(name, level) in levels {
                        <g data-level={name}>
                            <line class="target" x1="0" x2="100%" y1={top(level)} y2={top(level)} />
                            <text class="tag level" x="100%" y={top(level)} dy={if y.place(level) < 50.0 { "-5" } else { "14" }}>{ name }</text>
                        </g>
                    }
                    for (index, (name, along)) in changes.iter().enumerate() {
                        <g data-change={name.clone()}>
                            <line class="target" x1={left(*along)} x2={left(*along)} y1="0" y2="100%" />
                            // Several changes can lie close together, so only the latest is named.
                            if index + 1 == changes.len() {
                                <text class="tag" x={left(*along)} y="0" dy="-3" text-anchor={if x.place(*along) < 50.0 { "start" } else { "end" }}>{ name }</text>
                            }
                        </g>
                    }
                    for curve in faint {
                        <svg class={classes!("faint", line_class(curve.style))} viewBox="0 0 1000 1000" preserveAspectRatio="none"><path d={path(curve)} /></svg>
                    }
                    for curve in curves {
                        <g class={line_class(curve.style)} data-curve={curve.label.clone()}>
                            <svg viewBox="0 0 1000 1000" preserveAspectRatio="none"><path class="line" d={path(curve)} /></svg>
                            for &[along, value] in curve.points.iter().filter(|_| curve.points.len() <= MOST_DOTS) {
                                <circle class="dot" cx={left(along)} cy={top(value)} r="3" />
                            }
                        </g>
                    }
                    for (letter, [across, down]) in chart.letters() {
                        <text class="tag" x={format!("{across:.2}%")} y={format!("{down:.2}%")} dx="6" dy="4">{ letter }</text>
                    }
                    for &(style, along) in marks {
                        <line class={classes!("mark", style.map(line_class))} x1={left(along)} x2={left(along)} y1="0" y2="100%" />
                    }
                    if let Some(place) = *cursor {
                        <line class="crosshair" x1={format!("{place}%")} x2={format!("{place}%")} y1="0" y2="100%" />
                        for (curve, [along, value]) in near(place) {
                            <circle class={classes!("ring", line_class(curve.style))} cx={left(along)} cy={top(value)} r="5" />
                        }
                    }
                </svg>
                <div class="readout" aria-live="polite">
                    for (curve, [along, value]) in cursor.iter().flat_map(|&place| near(place)) {
                        <div>{ swatch(curve.style) }<span>{ &curve.label }</span><b>{ format::value(value) }</b><span>{ format!("at {} {unit}", format::value(along)) }</span></div>
                    }
                </div>
            </div>
        </figure>
    }
}
