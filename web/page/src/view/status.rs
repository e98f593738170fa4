//! Start, Stop, and one sentence on how the race stands.

use yew::prelude::*;

use super::format;
use crate::model::action::Action;
use crate::model::race::Race;
use crate::model::state::State;

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let download = state.race.as_ref().filter(|race| race.is_live()).and_then(|race| race.download);
    html! {
        <div class="controls">
            <button class="start" disabled={!state.can_start()} onclick={send.reform(|_| Action::Start)}>{ "Start" }</button>
            <button disabled={!state.can_stop()} onclick={send.reform(|_| Action::Stop)}>{ "Stop" }</button>
            <p role="status">{ sentence(state) }</p>
            if state.race.is_some() && !state.is_racing() {
                <button class="small" onclick={send.reform(|_| Action::SaveRace)}>{ "Save race" }</button>
            }
            if let Some(fraction) = download {
                <progress aria-label="Download" value={format!("{fraction:.3}")} />
            }
        </div>
    }
}

fn sentence(state: &State) -> String {
    match &state.race {
        Some(race) if race.is_live() => under_way(race),
        _ if !state.hardware.is_known() => "Looking for devices…".into(),
        _ if state.choice.plan.is_err() => "The link's spec cannot run. Choose a preset.".into(),
        _ if !state.can_start() => "Tick at least one lane.".into(),
        Some(race) => outcome(race),
        None => "Ready. Each ticked lane will train the same network.".into(),
    }
}

fn under_way(race: &Race) -> String {
    if race.stopping {
        return "Stopping…".into();
    }
    if race.download.is_some() {
        return "Downloading the images and engines…".into();
    }
    let working: Vec<_> = race.lanes.iter().filter(|lane| lane.is_at_work()).map(|lane| lane.name.as_str()).collect();
    let waiting = race.lanes.iter().any(|lane| lane.state() == "waiting");
    format!("Racing on {}.{}", working.join(", "), if waiting { " Lanes on one processor take turns." } else { "" })
}

fn outcome(race: &Race) -> String {
    let finished = race.lanes.iter().filter(|lane| lane.state() == "finished").count();
    match race.ranking().as_slice() {
        [first, second, ..] => format!(
            "{} won in {}, {:.1}× as fast as {}{}.",
            first.name,
            format::seconds(first.record.seconds()),
            second.record.seconds() / first.record.seconds().max(f64::EPSILON),
            second.name,
            if first.shared || second.shared { ", on a shared processor" } else { "" }
        ),
        _ if race.lanes.iter().any(|lane| !lane.has_ended()) => "Waiting for an agent that is out of reach.".into(),
        _ if race.stopping => "Stopped.".into(),
        _ if finished == race.lanes.len() => "Finished.".into(),
        _ if finished == 0 => "No lane finished. The table says why.".into(),
        _ => "Not every lane finished. The table says why.".into(),
    }
}
