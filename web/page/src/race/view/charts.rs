//! The charts: their card with its options and the ways to take a race away, and each chart alone.

use std::rc::Rc;

use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::context::Context;
use super::naming;
use crate::race::action::{Export, RaceAction};
use crate::race::charts::{ChartKind, ChartOptions, Charts};
use crate::race::plot::{self, XAxis};
use crate::ui::chart::Chart;
use crate::ui::chart_view::{ChartView, Sketch};
use crate::ui::controls::button;
use crate::ui::legend::legend_with;
use crate::ui::{fields, format, label_term};

/// The card's charts in their order, each with its ID and the name of the button that saves it.
const CARD: [(ChartKind, &str, &str); 4] = [
    (ChartKind::Loss, "loss-chart", "Save loss chart"),
    (ChartKind::Accuracy, "accuracy-chart", "Save accuracy chart"),
    (ChartKind::TestLoss, "test-loss-chart", "Save test loss chart"),
    (ChartKind::Speed, "speed-chart", "Save speed chart"),
];

/// Draws the card with all four charts. `cursor` is the step that the scrubber is at.
pub(crate) fn view(
    context: &Context,
    cursor: Option<usize>,
    send: &Callback<RaceAction>,
    copy_link: &Callback<()>,
) -> Html {
    let charts = charts_of(context);
    let drawn = CARD.map(|(kind, id, name)| (kind, id, name, Rc::new(charts.chart(kind, cursor))));
    let legend = legend(context, &drawn[0].3);
    let is_over = context.race().is_some_and(|race| !race.is_live());
    let figures = drawn.map(|(kind, id, name, chart)| {
        let save = (is_over && !chart.is_empty())
            .then(|| (name.into(), send.reform(move |()| RaceAction::Export(Export::Chart(id)))));
        figure(context, &charts, kind, chart, Some(id), save)
    });
    html! {
        <section class="card chart-card" aria-label="Charts">
            { options(context.races.race.chart, charts.along, send) }
            <div class="charts four">{ for figures }</div>
            { legend }
            { exports(context, send, copy_link) }
        </section>
    }
}

/// Draws one chart alone, with its legend, as wide as the box around it.
pub(crate) fn single(context: &Context, kind: ChartKind, cursor: Option<usize>) -> Html {
    several(context, &[kind], cursor)
}

/// Draws some charts with one legend, side by side where there is room.
pub(crate) fn several(context: &Context, kinds: &[ChartKind], cursor: Option<usize>) -> Html {
    let charts = charts_of(context);
    let drawn: Vec<_> = kinds.iter().map(|&kind| (kind, Rc::new(charts.chart(kind, cursor)))).collect();
    html! {
        <div class="charts single">
            { for drawn.iter().map(|(kind, chart)| figure(context, &charts, *kind, Rc::clone(chart), None, None)) }
            { drawn.first().map(|(_, chart)| legend(context, chart)) }
        </div>
    }
}

/// Names the present race's lanes as the track does, and by their IDs, as the charts' values are labelled.
fn legend(context: &Context, chart: &Chart) -> Html {
    legend_with(&chart.curves, |label| {
        let title = context
            .race()
            .and_then(|race| Some(naming::title(race, race.lanes.iter().find(|lane| lane.name == label)?)));
        title
            .filter(|title| !title.contains(label))
            .map_or_else(|| label.to_owned(), |title| format!("{title} ({label})"))
    })
}

fn charts_of<'a>(context: &'a Context) -> Charts<'a> {
    Charts::new(context.race(), context.overlaid, context.build.plan.as_ref().ok(), context.races.race.chart)
}

fn figure(
    context: &Context,
    charts: &Charts,
    kind: ChartKind,
    chart: Rc<Chart>,
    id: Option<&'static str>,
    save: Option<(AttrValue, Callback<()>)>,
) -> Html {
    let (title, sketch) = match kind {
        ChartKind::Loss => ("Training loss", Sketch::falling("How wrong the net is. It falls as the net learns.")),
        ChartKind::Accuracy => {
            ("Test accuracy", Sketch::rising("How many new images it gets right. It climbs from chance."))
        }
        ChartKind::TestLoss => {
            ("Test loss", Sketch::dipping("How wrong it is on new images. A rise means learning by heart."))
        }
        ChartKind::Speed => ("Speed", Sketch::level("How many images each lane learns from in a second.")),
    };
    let mean = charts.plan.map(|plan| plot::steps_per_point(plan.total_steps())).filter(|&steps| steps > 1);
    let is_loss = kind == ChartKind::Loss;
    let notes = [
        (kind == ChartKind::Accuracy).then(|| "percent".into()),
        (kind == ChartKind::Speed).then(|| "images/s".into()),
        (kind == ChartKind::TestLoss).then(|| "faint: training loss".into()),
        chart.y.is_logarithmic().then(|| "log scale".into()),
        mean.filter(|_| is_loss).map(|steps| format!("mean of {} steps", format::count(steps as u64))),
        (is_loss && context.races.race.chart.smoothing > 0.0).then(|| "smoothed".into()),
    ];
    let note = notes.into_iter().flatten().collect::<Vec<String>>().join(", ");
    html! { <ChartView {id} {title} {note} unit={charts.along.unit()} {chart} {sketch} {save} /> }
}

fn options(options: ChartOptions, along: XAxis, send: &Callback<RaceAction>) -> Html {
    let set = |options: ChartOptions| send.reform(move |_| RaceAction::Plot(options));
    let choice = |axis: XAxis, text: &'static str| {
        html! { <label><input type="radio" name="along" checked={along == axis} onchange={set(ChartOptions { along: Some(axis), ..options })} />{ text }</label> }
    };
    let smooth = send.reform(move |event: InputEvent| {
        RaceAction::Plot(ChartOptions {
            smoothing: event.target_unchecked_into::<HtmlInputElement>().value_as_number(),
            ..options
        })
    });
    html! {
        <div class="chart-bar">
            <div class="segments" role="radiogroup" aria-label="Horizontal axis">
                { choice(XAxis::Steps, "By step") }
                { choice(XAxis::Samples, "By samples") }
                { choice(XAxis::Seconds, "By seconds") }
            </div>
            <label class="check">{ label_term("Smoothing") }<input type="range" min="0" max="0.95" step="0.05" value={options.smoothing.to_string()} oninput={smooth} /></label>
            { fields::checkbox("Log scale", options.logarithmic, set(ChartOptions { logarithmic: !options.logarithmic, ..options })) }
            { fields::checkbox("Zoom in on accuracy", options.is_zoomed, set(ChartOptions { is_zoomed: !options.is_zoomed, ..options })) }
        </div>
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
                { export("Save report", Export::Report) }
            }
        </div>
    }
}
