//! The charts' card: the legend, the options, loss and accuracy, and the ways to take a race away.

use std::rc::Rc;

use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::context::Context;
use crate::race::action::{Export, RaceAction};
use crate::race::charts::{self, ChartOptions};
use crate::race::plot::{self, XAxis};
use crate::ui::chart_view::ChartView;
use crate::ui::controls::button;
use crate::ui::legend::legend;
use crate::ui::{fields, format};

const LOSS: &str = "loss-chart";
const ACCURACY: &str = "accuracy-chart";

pub(crate) fn view(context: &Context, send: &Callback<RaceAction>, copy_link: &Callback<()>) -> Html {
    let options = context.races.race.chart;
    let plan = context.race().map(|race| &race.plan).or(context.build.plan.as_ref().ok());
    let [loss, accuracy] = charts::charts(context.race(), context.overlaid, plan, options).map(Rc::new);
    let mean = plan.map(|plan| plot::steps_per_point(plan.total_steps())).filter(|&steps| steps > 1);
    let notes = [
        options.logarithmic.then(|| "log scale".into()),
        mean.map(|steps| format!("mean of {} steps", format::count(steps as u64))),
        (options.smoothing > 0.0).then(|| "smoothed".into()),
    ];
    let unit = match options.along {
        XAxis::Steps => "steps",
        XAxis::Samples => "samples",
        XAxis::Seconds => "seconds",
    };
    let choice = |along: XAxis, text: &'static str| {
        html! { <label><input type="radio" name="along" checked={options.along == along} onchange={send.reform(move |_| RaceAction::Plot(ChartOptions { along, ..options }))} />{ text }</label> }
    };
    let smooth = send.reform(move |event: InputEvent| {
        RaceAction::Plot(ChartOptions {
            smoothing: event.target_unchecked_into::<HtmlInputElement>().value_as_number(),
            ..options
        })
    });
    html! {
        <section class="card" aria-label="Charts">
            <div class="chart-bar">
                <div class="segments" role="radiogroup" aria-label="Horizontal axis">
                    { choice(XAxis::Steps, "By step") }
                    { choice(XAxis::Samples, "By samples") }
                    { choice(XAxis::Seconds, "By seconds") }
                </div>
                <label class="check">{ "Smoothing" }<input type="range" min="0" max="0.95" step="0.05" value={options.smoothing.to_string()} oninput={smooth} /></label>
                { fields::checkbox("Log scale", options.logarithmic, send.reform(move |_| RaceAction::Plot(ChartOptions { logarithmic: !options.logarithmic, ..options }))) }
            </div>
            <div class="charts">
                <ChartView id={LOSS} title="Training loss" note={notes.into_iter().flatten().collect::<Vec<String>>().join(", ")} {unit} chart={Rc::clone(&loss)} />
                <ChartView id={ACCURACY} title="Test accuracy" note="percent" {unit} chart={accuracy} />
            </div>
            { legend(&loss.curves) }
            { exports(context, send, copy_link) }
        </section>
    }
}

fn exports(context: &Context, send: &Callback<RaceAction>, copy_link: &Callback<()>) -> Html {
    let export = |text, export| button(text, send, move || RaceAction::Export(export));
    html! {
        <div class="row keep">
            if context.race().is_some() || context.build.plan.is_ok() {
                { button("Copy link", copy_link, || ()) }
            }
            if let Some(race) = context.race().filter(|race| !race.is_live()) {
                if race.has_ended() {
                    { button("Replay", send, || RaceAction::Replay) }
                }
                { export("Save race", Export::Race) }
                { export("Save CSV", Export::Csv) }
                { export("Save loss chart", Export::Chart(LOSS)) }
                { export("Save accuracy chart", Export::Chart(ACCURACY)) }
            }
        </div>
    }
}
