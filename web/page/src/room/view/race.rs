//! The room's race, ranked live.

use derby_protocol::room::{Order, RoomRace, Standing};
use yew::prelude::*;

use crate::agents::RunState;
use crate::ui::controls::button;
use crate::ui::format;

/// The most lanes that are drawn in full. With more, each gets one line, so that a class of forty fits a screen.
const CROWD: usize = 14;

pub(super) fn view(race: &RoomRace, order: &Callback<Order>) -> Html {
    let states = || race.standings.iter().filter_map(|lane| RunState::from_name(&lane.state));
    let finished = states().filter(|&state| state == RunState::Finished).count();
    let is_moving = states().any(|state| matches!(state, RunState::Waiting | RunState::Running));
    html! {
        <section class="card" aria-label="Room race">
            <div class="title">
                <h2>{ format!("Room race: {:.60}. {finished} of {} finished", race.spec["name"].as_str().unwrap_or("a net"), race.lanes) }</h2>
                if is_moving && !race.is_stopped {
                    { button("Stop the race", order, || Order::StopRace) }
                } else {
                    { button("Put the race away", order, || Order::ShowRace { shown: false }) }
                }
            </div>
            <ol class={classes!("field-of-runners", (race.lanes > CROWD).then_some("crowded"))}>{ for race.standings.iter().map(|lane| runner(lane, race.total_steps)) }</ol>
            <p class="note">{ "Each lane is timed on its own machine. * Reported by a browser; the others were measured by an agent." }</p>
        </section>
    }
}

fn runner(lane: &Standing, total_steps: usize) -> Html {
    let mark = if lane.member.is_some() { "*" } else { "" };
    let result = match (lane.caveat(), RunState::from_name(&lane.state)) {
        (Some(caveat), _) => caveat.into(),
        (_, Some(RunState::Finished | RunState::Running)) => format!("{}{mark}", format::seconds(lane.seconds())),
        (_, Some(RunState::Cancelled)) => "stopped".into(),
        _ => lane.state.clone(),
    };
    let speed = lane.images_per_second().map(|speed| format!("{} images/s", format::count(speed as u64)));
    html! {
        <li
            key={format!("{:?}{}", lane.member, lane.lane)} class={if lane.member.is_some() { "lane-0" } else { "lane-3" }}
            data-runner={format!("{} {}", lane.name, lane.lane)} data-state={lane.state.clone()} title={lane.hardware.clone()}
        >
            <span class={classes!("place", (lane.rank == Some(1)).then_some("first"))}>{ lane.rank.map_or("–".into(), |rank| rank.to_string()) }</span>
            <b>{ &lane.name }{ (lane.lane != "browser/cpu").then(|| format!(" · {}", lane.lane.rsplit('/').next().unwrap_or_default())) }</b>
            <b class="result">{ result }</b>
            <progress class="track" aria-label={format!("Steps of {} on {}", lane.name, lane.lane)} max={total_steps.to_string()} value={lane.steps.to_string()} />
            <span class="result accuracy">{ lane.accuracy.map(format::percent) }</span>
            <small>{ format!("{} · {}", lane.lane, lane.hardware) }</small>
            <small class="result">{ speed }</small>
        </li>
    }
}
