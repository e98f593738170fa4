//! Loss and accuracy, with all lanes on shared axes.

use std::fmt::Write;

use derby_protocol::Record;
use derby_spec::Plan;
use yew::prelude::*;

use super::{format, lane_class, swatch};
use crate::model::action::Action;
use crate::model::lane::Lane;
use crate::model::plot::{self, Along, Axis};
use crate::model::state::State;

/// A curve with at most this many points shows each as a dot.
const MOST_DOTS: usize = 40;

struct Curve<'a> {
    lane: &'a Lane,
    points: Vec<[f64; 2]>,
}

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let along = state.along;
    let lanes = state.race.as_ref().map_or(&[][..], |race| &race.lanes);
    let plan = state.race.as_ref().map(|race| &race.plan).or(state.choice.plan.as_ref().ok());
    let total_steps = plan.map_or(1, Plan::total_steps);
    let target = plan.and_then(|plan| plan.spec().target_accuracy()).map(|target| 100.0 * target);
    let curves = |points: &dyn Fn(&Record) -> Vec<[f64; 2]>| {
        lanes.iter().map(|lane| Curve { lane, points: points(&lane.record) }).collect::<Vec<_>>()
    };
    let losses = curves(&|record| plot::loss_points(record, total_steps, along));
    let accuracies = curves(&|record| plot::accuracy_points(record, along));

    let x = match along {
        Along::Steps => Axis::linear(0.0, total_steps as f64),
        Along::Seconds => Axis::linear(0.0, lanes.iter().map(|lane| lane.record.seconds()).fold(0.0, f64::max)),
    };
    let loss_axis = Axis::logarithmic(
        values(&losses).reduce(f64::min).unwrap_or(0.03),
        values(&losses).reduce(f64::max).unwrap_or(3.0),
    );
    let accuracy_axis = Axis::percent(values(&accuracies).chain(target).reduce(f64::min).unwrap_or(91.0));
    let loss_note = match plot::steps_per_point(total_steps) {
        1 => "log scale".into(),
        steps => format!("log scale, mean of {} steps", format::count(steps as u64)),
    };
    let choice = |option: Along, text: &'static str| {
        html! { <label><input type="radio" name="along" checked={along == option} onchange={send.reform(move |_| Action::PlotAlong(option))} />{ text }</label> }
    };
    html! {
        <section class="card" aria-label="Charts">
            <div class="chart-bar">
                <ul class="legend">
                    for lane in lanes {
                        <li>{ swatch(lane.index) }{ &lane.name }</li>
                    }
                </ul>
                <div class="along" role="radiogroup" aria-label="Horizontal axis">
                    { choice(Along::Steps, "By step") }
                    { choice(Along::Seconds, "By seconds") }
                </div>
            </div>
            <div class="charts">
                { chart("Training loss", &loss_note, &losses, [&x, &loss_axis], None) }
                { chart("Test accuracy", "percent", &accuracies, [&x, &accuracy_axis], target) }
            </div>
        </section>
    }
}

fn values(curves: &[Curve]) -> impl Iterator<Item = f64> {
    curves.iter().flat_map(|curve| &curve.points).map(|[_, value]| *value)
}

/// Text and dots are placed in percent and lines are stretched, so a chart fits any box without being measured.
fn chart(title: &'static str, note: &str, curves: &[Curve], [x, y]: [&Axis; 2], target: Option<f64>) -> Html {
    let left = |value: f64| format!("{:.2}%", x.place(value));
    let top = |value: f64| format!("{:.2}%", 100.0 - y.place(value));
    let path = |curve: &Curve| {
        curve.points.iter().fold(String::new(), |mut path, &[along, value]| {
            let _ = write!(
                path,
                "{}{:.2} {:.2}",
                if path.is_empty() { 'M' } else { 'L' },
                x.place(along),
                100.0 - y.place(value)
            );
            path
        })
    };
    html! {
        <figure>
            <figcaption>{ title }<small>{ note }</small></figcaption>
            <svg class="plot" role="img" aria-label={format!("{title} of each lane")}>
                for &tick in &y.ticks {
                    <g>
                        <line class="grid" x1="0" x2="100%" y1={top(tick)} y2={top(tick)} />
                        <text class="y" x="-8" y={top(tick)}>{ format::tick(tick) }</text>
                    </g>
                }
                for &tick in &x.ticks {
                    <text class="x" x={left(tick)} y="100%" dy="18">{ format::tick(tick) }</text>
                }
                if let Some(target) = target {
                    <line class="target" x1="0" x2="100%" y1={top(target)} y2={top(target)} />
                    <text class="y" x="100%" y={top(target)} dy="10">{ "target" }</text>
                }
                for curve in curves {
                    <g class={lane_class(curve.lane.index)} data-curve={curve.lane.name.clone()}>
                        <svg viewBox="0 0 100 100" preserveAspectRatio="none"><path class="line" d={path(curve)} /></svg>
                        for &[along, value] in curve.points.iter().filter(|_| curve.points.len() <= MOST_DOTS) {
                            <circle class="dot" cx={left(along)} cy={top(value)} r="3" />
                        }
                    </g>
                }
            </svg>
        </figure>
    }
}
