//! The race track: each lane in plain words, as far as it had come at one time on its own clock.

use derby_protocol::Device;
use yew::prelude::*;

use super::{moving, naming, wording};
use crate::agents::RunState;
use crate::race::action::RaceAction;
use crate::race::lane::Lane;
use crate::race::model::Race;
use crate::race::overview::Overview;
use crate::ui::chart::LineStyle;
use crate::ui::format;
use crate::ui::legend::line_class;

/// How the track is drawn.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// The time on the race clock to show, or `None` for the present.
    pub seconds: Option<f64>,
    /// Whether the lanes carry the attributes that scripts read. The full table has them where it is open.
    pub is_for_scripts: bool,
}

pub(crate) fn view(races: Overview, options: Options, send: &Callback<RaceAction>) -> Html {
    let lanes = match &races.race.current {
        Some(race) => racing(races, race, options, send),
        None => idle(races, options),
    };
    html! { <ol class={classes!("course", options.seconds.is_some().then_some("gliding"))}>{ lanes }</ol> }
}

fn idle(races: Overview, options: Options) -> Html {
    let offers: Vec<_> = races.ticked_offers().collect();
    let titles = naming::titles(offers.iter().map(|offer| (&*offer.lane, offer.placement.as_ref().ok())));
    html! {
        for (offer, title) in offers.iter().zip(titles) {
            <li
                class={line_class(LineStyle::Lane(offer.index))}
                data-lane={options.is_for_scripts.then(|| offer.lane.clone())} data-state={options.is_for_scripts.then_some("idle")}
            >
                <p class="runner"><b>{ &title }</b>{ hardware(offer.placement.as_ref().ok().map(|placement| &placement.device), &title) }</p>
                { rail(&title, 0.0) }
                if let Err(problem) = &offer.placement {
                    <small class="caution">{ problem.to_string() }</small>
                }
            </li>
        }
    }
}

fn racing(races: Overview, race: &Race, options: Options, send: &Callback<RaceAction>) -> Html {
    let at_work = race.lanes.iter().filter(|lane| matches!(lane.state(), RunState::Running | RunState::Paused));
    // A lane that has had its turn runs again beside the one whose turn it is.
    let turn = at_work.map(|lane| lane.record.seconds()).reduce(f64::max);
    let has_winner = race.has_winner();
    let row = |((lane, title), rank): ((&Lane, String), Option<usize>)| {
        let record = &lane.record;
        let clock = options.seconds.or(turn.filter(|_| lane.state() == RunState::Finished));
        let clock = clock.filter(|&seconds| seconds < record.seconds());
        let steps = clock.map_or(record.steps() as f64, |seconds| lane.steps_at(seconds));
        let is_plain = matches!(lane.state(), RunState::Running | RunState::Finished);
        let is_short = lane.seconds_left(race.plan.total_steps()).is_none_or(|seconds| seconds < 5.0);
        let run = lane.run.clone();
        let mark = |value: Option<String>| value.filter(|_| options.is_for_scripts);
        html! {
            <li
                class={classes!(line_class(LineStyle::Lane(lane.index)), lane.state().name())}
                data-lane={mark(Some(lane.name.clone()))}
                data-run={mark(Some(lane.run.clone()))}
                data-state={mark(Some(lane.state().name().into()))}
                data-loss={mark(record.losses.last().map(f32::to_string))}
                data-images-per-second={mark(record.images_per_second().map(|speed| speed.to_string()))}
            >
                <p class="runner">
                    <b>{ &title }</b>
                    if let Some(rank) = rank.filter(|_| clock.is_none()) {
                        <span class={classes!("place", (rank == 1 && has_winner).then_some("first"))}>{ if rank == 1 && has_winner { "Winner".into() } else { format!("#{rank}") } }</span>
                    }
                    if is_plain && is_short || lane.has_ended() {
                        { hardware(lane.device(), &title) }
                    } else {
                        <small class="state">{ wording::lane(races, race, lane) }</small>
                    }
                    if record.seconds() > 0.0 {
                        <span class="clock">{ format::seconds(clock.unwrap_or(race.seconds_of(lane))) }</span>
                    }
                </p>
                { rail(&title, steps / race.plan.total_steps().max(1) as f64) }
                if lane.has_ended() && !is_plain && lane.state() != RunState::Cancelled {
                    <small class="state">{ wording::lane(races, race, lane) }</small>
                }
                if let Some(moved) = &record.moved {
                    <small class="caution">{ moved }</small>
                }
                if options.is_for_scripts {
                    { moving::control(races, race, lane, send) }
                }
                if options.is_for_scripts && races.can_run_again(lane) {
                    <button class="small" onclick={send.reform(move |_| RaceAction::RunAgain { run: run.clone() })}>{ "Run again" }</button>
                }
            </li>
        }
    };
    let ranks = race.standings().into_iter().map(|standing| standing.rank);
    race.lanes.iter().zip(naming::titles_in(race)).zip(ranks).map(row).collect()
}

/// Names the hardware where the title does not, and says what a user must know about it.
fn hardware(device: Option<&Device>, title: &str) -> Html {
    let Some(device) = device else { return html! { <small /> } };
    let is_obvious = title.contains(&device.name) || device.host == "browser" && device.id == "cpu";
    let name = (!is_obvious).then_some(&*device.name);
    let caution = match () {
        () if device.software => "software GPU",
        () if device.emulates(device.precision()) => "emulated",
        () => &device.caution,
    };
    html! {
        <small>
            { name }
            { (!device.certified.is_empty()).then_some(" (certified)") }
            if !caution.is_empty() {
                <span class="caution">{ format!(" ({})", caution.trim_end_matches('.')) }</span>
            }
        </small>
    }
}

fn rail(title: &str, fraction: f64) -> Html {
    let place = format!("{:.2}%", 100.0 * fraction);
    html! {
        <div class="rail" role="progressbar" aria-label={format!("Progress of {title}")} aria-valuenow={format!("{:.0}", 100.0 * fraction)}>
            <svg aria-hidden="true">
                <rect x="0" y="30%" height="40%" rx="3" width={place.clone()} />
                <circle cx={place} cy="50%" />
            </svg>
        </div>
    }
}
