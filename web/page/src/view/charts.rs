//! The charts' card: the legend, the options, loss and accuracy, and the ways to keep a race.

use std::rc::Rc;

use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::chart::ChartView;
use super::{fields, format, keep, legend};
use crate::model::action::Action;
use crate::model::chart::{self, ChartOptions};
use crate::model::plot::{self, Along};
use crate::model::state::State;

pub(super) const LOSS: &str = "loss-chart";
pub(super) const ACCURACY: &str = "accuracy-chart";

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let (options, plan) = (state.chart, state.race.as_ref().map(|race| &race.plan).or(state.choice.plan.as_ref().ok()));
    let [loss, accuracy] = chart::charts(state.race.as_ref(), &state.history, plan, options).map(Rc::new);
    let mean = plan.map(|plan| plot::steps_per_point(plan.total_steps())).filter(|&steps| steps > 1);
    let notes = [
        options.logarithmic.then(|| "log scale".into()),
        mean.map(|steps| format!("mean of {} steps", format::count(steps as u64))),
        (options.smoothing > 0.0).then(|| "smoothed".into()),
    ];
    let unit = match options.along {
        Along::Steps => "steps",
        Along::Samples => "samples",
        Along::Seconds => "seconds",
    };
    let choice = |along: Along, text: &'static str| {
        html! { <label><input type="radio" name="along" checked={options.along == along} onchange={send.reform(move |_| Action::Plot(ChartOptions { along, ..options }))} />{ text }</label> }
    };
    let smooth = send.reform(move |event: InputEvent| {
        Action::Plot(ChartOptions {
            smoothing: event.target_unchecked_into::<HtmlInputElement>().value_as_number(),
            ..options
        })
    });
    html! {
        <section class="card" aria-label="Charts">
            <div class="chart-bar">
                <div class="segments" role="radiogroup" aria-label="Horizontal axis">
                    { choice(Along::Steps, "By step") }
                    { choice(Along::Samples, "By samples") }
                    { choice(Along::Seconds, "By seconds") }
                </div>
                <label class="check">{ "Smoothing" }<input type="range" min="0" max="0.95" step="0.05" value={options.smoothing.to_string()} oninput={smooth} /></label>
                { fields::checkbox("Log scale", options.logarithmic, send.reform(move |_| Action::Plot(ChartOptions { logarithmic: !options.logarithmic, ..options }))) }
            </div>
            <div class="charts">
                <ChartView id={LOSS} title="Training loss" note={notes.into_iter().flatten().collect::<Vec<String>>().join(", ")} {unit} chart={Rc::clone(&loss)} />
                <ChartView id={ACCURACY} title="Test accuracy" note="percent" {unit} chart={accuracy} />
            </div>
            { legend(&loss.curves) }
            { keep::view(state, send) }
        </section>
    }
}
