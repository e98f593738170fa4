//! The table with a row for each lane.

use derby_protocol::race::Standing;
use derby_protocol::{Device, Precision, Record, Spread};
use yew::prelude::*;

use super::{moving, verdict, wording};
use crate::agents::RunState;
use crate::race::action::RaceAction;
use crate::race::lane::Lane;
use crate::race::model::Race;
use crate::race::offer::Offer;
use crate::race::overview::Overview;
use crate::ui::chart::LineStyle;
use crate::ui::legend::{line_class, swatch};
use crate::ui::{format, term};

/// The columns of numbers, each with its heading and with what it means.
const COLUMNS: [(&str, &str); 6] = [
    ("Set-up", "Decoding the data, compiling and warming up. It is not on the race clock."),
    ("Images/s", "Training images over training time."),
    ("Time", "Training plus evaluation, measured on the lane's own host."),
    ("Time to target", "Training plus evaluation until the test accuracy first reached the spec's target."),
    ("Accuracy", "On the test images, at the latest evaluation."),
    ("Losses", "Whether the first five losses match the other lanes'."),
];

const NOTHING: &str = "–";

pub(crate) fn view(races: Overview, send: &Callback<RaceAction>) -> Html {
    html! {
        <section class="card" aria-label="Results">
            <table class="lanes">
                <thead>
                    <tr>
                        <th scope="col">{ term("Lane") }</th>
                        <th scope="col">{ "Device and " }{ term("engine") }</th>
                        for (heading, meaning) in COLUMNS {
                            <th scope="col" class="figure"><span class="term" tabindex="0" aria-description={meaning}>{ heading }</span></th>
                        }
                    </tr>
                </thead>
                { match &races.race.current {
                    Some(race) => race.standings().iter().enumerate().map(|(place, standing)| {
                        rows(races, race, place, standing, send)
                    }).collect::<Html>(),
                    None => races.ticked_offers().map(|offer| idle_row(&offer)).collect::<Html>(),
                } }
            </table>
            { races.race.current.as_ref().map(verdict::time_bars) }
            <p class="note">
                { "Time is training plus evaluation. Lanes agree when their first five losses match; " }
                { "later, each device's own rounding drives the curves apart." }
                for words in Precision::explain(races.race.current.iter().flat_map(|race| &race.lanes).map(|lane| lane.record.precision())) {
                    { format!(" {words}") }
                }
            </p>
        </section>
    }
}

fn idle_row(offer: &Offer) -> Html {
    html! {
        <tbody class={line_class(LineStyle::Lane(offer.index))} data-lane={offer.lane.clone()} data-state="idle">
            <tr>
                { title_cell(&offer.lane, offer.index, None, false) }
                { device_cell(offer.placement.as_ref().ok().map(|placement| &placement.device)) }
                { figure_cells(Default::default()) }
            </tr>
        </tbody>
    }
}

/// Draws a lane's two rows.
fn rows(races: Overview, race: &Race, place: usize, standing: &Standing, send: &Callback<RaceAction>) -> Html {
    let lane = &race.lanes[place];
    // A replay shows the one run that it plays.
    let repeats = race.imported.repeats.as_ref().filter(|_| race.replay.is_none());
    let record = &lane.record;
    let run = lane.run.clone();
    let spread =
        |of: fn(&Record) -> Option<f64>| repeats.and_then(|all| all.spread(place, of)).or(Spread::of(of(record)));
    let figure = |of, write: fn(f64) -> String| {
        let [median, least, most] = spread(of).map(|spread| [spread.median, spread.least, spread.most])?.map(write);
        Some(
            html! { <>{ median }if least != most { <small class="range">{ format!("{least} to {most}") }</small> }</> },
        )
    };
    let figures = [
        figure(|record| Some(record.started.as_ref()?.setup_seconds), format::seconds),
        figure(Record::images_per_second, |speed| format::count(speed.round() as u64)),
        figure(|record| Some(record.seconds()).filter(|&seconds| seconds > 0.0), format::seconds),
        figure(Record::time_to_target, format::seconds).or_else(|| no_time_to_target(race, lane).map(Html::from)),
        figure(Record::accuracy, format::percent),
        standing.agreement.in_words(|other| &race.lanes[other].name).map(Html::from),
    ];
    html! {
        <tbody
            class={line_class(LineStyle::Lane(lane.index))}
            data-lane={lane.name.clone()}
            data-run={lane.run.clone()}
            data-state={lane.state().name()}
            data-loss={record.losses.last().map(|loss| loss.to_string())}
            data-images-per-second={record.images_per_second().map(|speed| speed.to_string())}
        >
            <tr>
                { title_cell(&lane.name, lane.index, standing.rank, standing.rank == Some(1) && race.has_winner()) }
                { device_cell(lane.device()) }
                { figure_cells(figures) }
            </tr>
            <tr class="standing">
                <td colspan={(2 + COLUMNS.len()).to_string()}>
                    <span class="state">{ wording::lane(races, race, lane) }</span>
                    if let Some(usage) = record.usage_in_words() {
                        <span class="usage">{ format!(" {usage}.") }</span>
                    }
                    if let Some(joules) = spread(Record::joules) {
                        <span>{ format!(" It took {} J.", format::count(joules.median.round() as u64)) }</span>
                    }
                    if let Some(repeats) = repeats {
                        <span>{ format!(" {}", repeats.in_words(place)) }</span>
                    }
                    if let Some(ranks) = wording::ranks(record) {
                        <span>{ ranks }</span>
                    }
                    if lane.shared {
                        <span class="caution">{ " Shared its processor with another lane." }</span>
                    }
                    if races.can_run_again(lane) {
                        <button class="small" onclick={send.reform(move |_| RaceAction::RunAgain { run: run.clone() })}>{ "Run again" }</button>
                    }
                    if record.slept {
                        <span class="caution">{ " Its device slept, so it is not ranked." }</span>
                    }
                    { for record.notes_on_resuming().map(|note| html! { <span class="caution">{ format!(" {note}") }</span> }) }
                    { moving::control(races, race, lane, send) }
                </td>
            </tr>
        </tbody>
    }
}

/// Draws a lane's name and rank. A long name is cut short, and never the rank.
fn title_cell(name: &str, index: usize, rank: Option<usize>, has_won: bool) -> Html {
    html! {
        <th scope="row">
            <div class="lane-title">
                { swatch(LineStyle::Lane(index)) }<span class="name" title={name.to_owned()}>{ name }</span>
                if let Some(rank) = rank {
                    <span class={classes!("place", has_won.then_some("first"))}>{ format!("#{rank}") }</span>
                }
            </div>
        </th>
    }
}

fn device_cell(device: Option<&Device>) -> Html {
    html! {
        <td class="device">
            if let Some(device) = device {
                { &device.name }
                if device.software {
                    <span class="caution">{ " (software GPU)" }</span>
                }
                <small>{ wording::engine(device) }</small>
                if let Some(certified) = device.certified_in_words() {
                    <small>{ certified }</small>
                }
                if !device.caution.is_empty() {
                    <small class="caution">{ &device.caution }</small>
                }
            }
        </td>
    }
}

fn figure_cells(figures: [Option<Html>; COLUMNS.len()]) -> Html {
    let cell = |(figure, (heading, _)): (Option<Html>, (&'static str, _))| {
        html! { <td class="figure" data-label={heading}>{ figure.unwrap_or_else(|| NOTHING.into()) }</td> }
    };
    figures.into_iter().zip(COLUMNS).map(cell).collect()
}

/// Says why a lane has no time to the target, unless it may still get one.
fn no_time_to_target(race: &Race, lane: &Lane) -> Option<&'static str> {
    match race.plan.spec().target_accuracy() {
        None => Some("no target"),
        Some(_) => (lane.state() == RunState::Finished).then_some("not reached"),
    }
}
