//! The Lab view: matrix products, copies and speed against batch size on the ticked lanes, and a split on two.

use std::rc::Rc;

use derby_protocol::lab::{Measured, Topic};
use yew::prelude::*;

use super::action::LabAction;
use super::state::LabState;
use super::{results, split, split_view};
use crate::agents::RunState;
use crate::build::BuildState;
use crate::race::{Lane, Overview, REPLAYED, Race};
use crate::ui::chart::LineStyle;
use crate::ui::chart_view::ChartView;
use crate::ui::controls::button;
use crate::ui::legend::{legend, swatch};
use crate::ui::{format, with_terms};

/// The topics, each with its name, the question that it answers, and what it does.
const TOPICS: [(Topic, &str, &str, &str); 4] = [
    (
        Topic::Matmul,
        "Matrix products",
        "How fast does it compute?",
        "Times ever larger [matrix products] in [GFLOP/s], and finds where a [GPU] overtakes the [CPU]. Every product is checked.",
    ),
    (
        Topic::Transfer,
        "Copies",
        "What does moving data cost?",
        "Sends numbers to the device and back, in [GB/s]. On a [CPU] that is a copy within main memory.",
    ),
    (
        Topic::Batch,
        "Batch size",
        "Are larger batches faster?",
        "Trains your net on made-up images in [batches] of 1 to 4,096, and counts the [images/s].",
    ),
    (
        Topic::Split,
        "Split",
        "Are two devices faster than one?",
        "Shares the rows of one [matrix product] between two devices that work at once, and finds the best share.",
    ),
];

pub(crate) fn tab(lab: &LabState, races: Overview, build: &BuildState, send: &Callback<LabAction>) -> Html {
    let can_start = races.can_start() && build.plan.is_ok();
    let lanes: Vec<_> = races.ticked_offers().filter(|offer| !offer.is_recording()).map(|offer| offer.lane).collect();
    html! {
        <div class="view lab">
            <section class="card" aria-labelledby="lab-title">
                <div class="title">
                    <h2 id="lab-title">{ "Measure the devices" }</h2>
                    if races.experiments.iter().any(Race::is_live) {
                        { button("Stop measuring", send, || LabAction::Stop) }
                    }
                </div>
                <p class="lead">
                    { with_terms("Why is one [lane] faster than another? Each takes up to about 20 s, and those on one processor take turns. ") }
                    { if lanes.is_empty() { "Tick at least one lane under Race.".into() } else { format!("Ticked: {}.", lanes.join(", ")) } }
                </p>
                <ul class="topics">
                    for (topic, name, question, about) in TOPICS {
                        <li>
                            <h3>{ question }</h3>
                            <div>
                                <p>{ with_terms(about) }</p>
                                if topic == Topic::Split {
                                    { split_view::menus(["First device", "Second device"], &lab.halves, races, send) }
                                }
                            </div>
                            <button class="primary" aria-disabled={(!can_start).to_string()} onclick={send.reform(move |_| LabAction::Measure(topic))}>{ name }</button>
                        </li>
                    }
                </ul>
            </section>
            <>{ for races.experiments.iter().filter_map(|race| experiment(race, send)) }</>
        </div>
    }
}

/// Draws the latest matrix products alone, for a lesson.
pub(crate) fn products(races: Overview, send: &Callback<LabAction>) -> Html {
    let latest = races.experiments.iter().find(|race| race.topic() == Some(Topic::Matmul));
    let empty = || html! { <p class="empty">{ "Each chip's speed is drawn here as it is measured." }</p> };
    latest.and_then(|race| experiment(race, send)).unwrap_or_else(empty)
}

/// Draws the split alone, with its own controls, for a lesson.
pub(crate) fn split(lab: &LabState, races: Overview, build: &BuildState, send: &Callback<LabAction>) -> Html {
    let latest = lab.latest(Topic::Split);
    let can_start = races.can_start() && build.plan.is_ok();
    html! {
        <div class="view lab">
            <div>
                { split_view::menus(["First share on", "Second share on"], &lab.halves, races, send) }
                if latest.is_some_and(Race::is_live) {
                    { button("Stop the split", send, || LabAction::Stop) }
                } else {
                    <button class="primary" aria-disabled={(!can_start).to_string()} onclick={send.reform(|_| LabAction::Measure(Topic::Split))}>{ "Split a product" }</button>
                }
            </div>
            { latest.and_then(|race| experiment(race, send)) }
        </div>
    }
}

fn experiment(race: &Race, send: &Callback<LabAction>) -> Option<Html> {
    let (topic, name, question, _) = TOPICS.into_iter().find(|(topic, ..)| race.topic() == Some(*topic))?;
    let has_results = race.lanes.iter().any(|lane| !lane.record.measurements.is_empty());
    Some(html! {
        <section class="card experiment" key={name} aria-label={name} data-live={race.is_live().to_string()}>
            <div class="title">
                <h2>{ name }</h2>
                if !race.is_live() && has_results {
                    <button class="small" aria-label={format!("Save as CSV: {name}")} onclick={send.reform(move |_| LabAction::SaveCsv(topic))}>{ "Save as CSV" }</button>
                }
            </div>
            <p class="lead">{ question }{ " " }{ measured_net(race) }{ (race.number == REPLAYED).then_some("Kept from earlier.") }</p>
            if let Some(split) = split::of(race) {
                { split_view::results(race, &split, race.lanes.iter().map(heading).collect(), send) }
            } else {
                { by_size(race, topic, name, send) }
            }
        </section>
    })
}

/// Shows an experiment that has measured each lane at growing sizes.
fn by_size(race: &Race, topic: Topic, name: &str, send: &Callback<LabAction>) -> Html {
    let crossovers = results::crossovers(race).into_iter().filter(|_| topic == Topic::Matmul && !race.is_live());
    let mut sizes: Vec<_> =
        race.lanes.iter().flat_map(|lane| &lane.record.measurements).map(|point| point.size).collect();
    sizes.sort_unstable();
    sizes.dedup();
    html! {
        <>
            for (lane, cpu, crossover) in crossovers {
                <p class="finding">{ crossover.in_words(&lane.name, &cpu.name) }</p>
            }
            <div class="charts">{ charts(topic, race, send) }</div>
            { legend(&results::chart(race, &[1.0], |_| None).curves) }
            <div class="scroller" tabindex="0" role="group" aria-label={format!("{name} as a table")}>
                <table class="differences">
                    <thead>
                        <tr>
                            <th scope="col">{ "Size" }</th>
                            { for race.lanes.iter().map(heading) }
                        </tr>
                    </thead>
                    <tbody>
                        for size in sizes {
                            <tr>
                                <th scope="row">{ size_in_words(topic, size) }</th>
                                for lane in &race.lanes {
                                    <td>{ lane.record.measurements.iter().find(|point| point.size == size).map(|point| figures(topic, point)) }</td>
                                }
                            </tr>
                        }
                    </tbody>
                </table>
            </div>
        </>
    }
}

/// Names the net that an experiment has measured, if it has measured one.
pub(super) fn measured_net(race: &Race) -> Option<String> {
    let parameters = format::count(race.plan.spec().parameters());
    (race.topic() == Some(Topic::Batch)).then(|| format!("The net “{}”, with {parameters} parameters. ", race.name))
}

fn heading(lane: &Lane) -> Html {
    let state = match lane.record.closing.as_ref() {
        Some(closing) => closing.closing_message().unwrap_or_default().to_owned(),
        None => format::sentence(if lane.state() == RunState::Running { "measuring" } else { lane.state().name() }),
    };
    html! {
        <th scope="col" data-measuring={lane.name.clone()} data-state={lane.state().name()}>
            { swatch(LineStyle::Lane(lane.index)) }{ &lane.name }
            if let Some(device) = lane.device() {
                <small>{ &device.name }{ device.software.then(|| with_terms(" ([software GPU])")) }</small>
                { device.certified_in_words().map(|words| html! { <small>{ words }</small> }) }
                <small class="caution">{ &device.caution }{ lane.shared.then_some(" Shared its processor.") }</small>
            }
            <small class="state">{ state }</small>
        </th>
    }
}

fn charts(topic: Topic, race: &Race, send: &Callback<LabAction>) -> Html {
    let chart = |id: &'static str,
                 title: &'static str,
                 note: &'static str,
                 unit,
                 ticks: &[f64],
                 point: fn(&Measured) -> Option<[f64; 2]>| {
        let chart = Rc::new(results::chart(race, ticks, point));
        let save = (!race.is_live() && !chart.is_empty())
            .then(|| (format!("Save chart: {title}").into(), send.reform(move |()| LabAction::SaveChart(id))));
        html! { <ChartView {id} {title} {note} {unit} {chart} {save} /> }
    };
    let sides = [16.0, 64.0, 256.0, 1024.0, 4500.0];
    let kibibytes = [1.0, 16.0, 256.0, 4096.0, 65536.0];
    fn rate(point: &Measured, seconds: Option<f64>) -> Option<[f64; 2]> {
        Some([point.size as f64 / 1024.0, point.size as f64 / seconds? / 1e9])
    }
    match topic {
        Topic::Matmul => html! {
            <>
                { chart("product-chart", "Without the copies", "GFLOP/s", "rows", &sides, |at| Some([at.size as f64, at.gflops?])) }
                { chart("trip-chart", "With the copies", "GFLOP/s", "rows", &sides, |at| Some([at.size as f64, at.gflops_with_copies?])) }
            </>
        },
        Topic::Transfer => html! {
            <>
                { chart("send-chart", "To the device", "GB/s", "KiB", &kibibytes, |at| rate(at, at.send_seconds)) }
                { chart("fetch-chart", "From the device", "GB/s", "KiB", &kibibytes, |at| rate(at, at.fetch_seconds)) }
            </>
        },
        _ => chart(
            "batch-chart",
            "Training speed",
            "images/s",
            "images a batch",
            &[1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0],
            |at| Some([at.size as f64, at.images_per_second?]),
        ),
    }
}

fn size_in_words(topic: Topic, size: usize) -> String {
    match topic {
        Topic::Matmul => format!("{size}×{size}"),
        Topic::Transfer if size < 1 << 20 => format!("{} KiB", size >> 10),
        Topic::Transfer => format!("{} MiB", size >> 20),
        _ => format::count(size as u64),
    }
}

fn figures(topic: Topic, point: &Measured) -> Html {
    let product = |gflops: f64| {
        format!(
            "{} GFLOP/s, {}",
            format::figure(gflops),
            format::brief(2.0 * (point.size as f64).powi(3) / gflops / 1e9)
        )
    };
    let (first, second) = match topic {
        Topic::Matmul => (
            point.gflops.map(product),
            point
                .gflops_with_copies
                .filter(|&with| Some(with) != point.gflops)
                .map(|with| format!("with copies {}", product(with))),
        ),
        Topic::Transfer => (
            point
                .send_seconds
                .zip(point.fetch_seconds)
                .map(|(to, from)| format!("{} there, {} back", format::brief(to), format::brief(from))),
            None,
        ),
        _ => (point.images_per_second.map(|speed| format!("{} images/s", format::figure(speed))), None),
    };
    html! { <>{ first }<small>{ second }</small></> }
}
