//! Start and the other controls, one sentence on how the race stands, and news for the user.

use derby_protocol::wire::Control;
use derby_spec::Plan;
use yew::prelude::*;

use super::{button, format, tabs, verdict};
use crate::model::action::Action;
use crate::model::race::Race;
use crate::model::state::{State, Tab};

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let live = state.race.as_ref().filter(|race| race.is_live());
    let is_paused = live.is_some_and(Race::looks_paused);
    let can_pause = live.is_some_and(|race| race.replay.is_none() && !race.stopping && race.download.is_none());
    let control = |control| send.reform(move |_| Action::Control(control));
    let is_on_software = state.ticked_offers().any(|offer| offer.venue.is_ok_and(|venue| venue.device.software));
    html! {
        <section class="card hero" id="race" aria-label="Race">
            <div class="controls">
                <button class="start" disabled={!state.can_start()} onclick={send.reform(|_| Action::Start)}>{ "Start" }</button>
                if state.can_stop() {
                    <button onclick={send.reform(|_| Action::Stop)}>{ "Stop" }</button>
                }
                if can_pause {
                    <button onclick={control(if is_paused { Control::Resume } else { Control::Pause })}>{ if is_paused { "Resume" } else { "Pause" } }</button>
                }
                if can_pause && is_paused {
                    <button onclick={control(Control::Step)}>{ "Step" }</button>
                }
                <div class="saying">
                    <p role="status">{ sentence(state) }</p>
                    if let Some(plan) = live.map(|race| &race.plan).or(state.choice.plan.as_ref().ok()) {
                        <small>{ state.race.as_ref().filter(|race| race.plan != *plan).map(|_| "Next: ") }{ work(plan) }</small>
                    }
                </div>
            </div>
            if let Some(fraction) = live.and_then(|race| race.download) {
                <progress aria-label="Download" value={format!("{fraction:.3}")} />
            }
            if let Some(subset) = state.choice.software_subset().filter(|_| is_on_software && live.is_none()) {
                <p class="caution">
                    { "A software GPU would take long over this. " }
                    { button(format!("Use the first {} images", format::count(subset.0 as u64)), send, move || Action::ChooseSubset(Some(subset))) }
                </p>
            }
            if state.study.check.is_some() && !state.is_racing() {
                <p><button class="small" onclick={|_| tabs::focus_soon("lesson")}>{ "See how your guess did" }</button></p>
            }
            if let Some(race) = state.race.as_ref().filter(|race| !race.is_live()) {
                { verdict::view(race) }
                if !state.inside.models.is_empty() {
                    <p>{ tabs::shortcut("Draw a digit for it to read", Tab::Draw, send) }</p>
                }
            }
        </section>
    }
}

pub(super) fn notice(state: &State, send: &Callback<Action>) -> Html {
    let dismiss = || button("Dismiss", send, || Action::Tell(None));
    html! {
        <div class="notices" aria-live="polite">
            { match &state.notice {
                Some(Ok(news)) => html! { <p class="card">{ news }{ dismiss() }</p> },
                Some(Err(problem)) => html! { <p class="card problem" role="alert">{ problem }{ dismiss() }</p> },
                None => html! {},
            } }
        </div>
    }
}

/// Says so whenever a race uses only some of the images.
fn work(plan: &Plan) -> String {
    let (spec, used) = (plan.spec(), plan.data().train);
    let (set, all) =
        spec.source().map_or(("MNIST", derby_dataset::BUILT_IN[0].1.train), |source| (spec.dataset(), source.train));
    let [used_text, all_text] = [used, all].map(|count| format::count(count as u64));
    let images = if used < all {
        format!("a subset: the first {used_text} of {set:.40}'s {all_text}")
    } else {
        format!("all of {set:.40}'s {all_text}")
    };
    format!("{}, {} on {images} training images.", Race::name_of(plan), format::counted(spec.epochs(), "epoch"))
}

fn sentence(state: &State) -> String {
    match &state.race {
        Some(race) if race.is_live() => match state.history.sweep.len() {
            0 => under_way(race),
            left => format!(
                "{}: {} The {} has {} to go.",
                race.name,
                under_way(race),
                if state.study.is_running { "lesson" } else { "sweep" },
                format::counted(left, "more race")
            ),
        },
        _ if state.is_racing() => "The device lab is measuring. Its figures are under Lab.".into(),
        _ if !state.hardware.is_known() => "Looking for devices…".into(),
        _ if state.choice.plan.is_err() => "The spec cannot run. Mend it under Build, or choose a preset.".into(),
        _ if !state.can_start() => "Tick at least one lane.".into(),
        Some(race) => verdict::headline(race),
        None => "Each lane below will train the same network. Which is fastest?".into(),
    }
}

fn under_way(race: &Race) -> String {
    let working: Vec<_> = race.lanes.iter().filter(|lane| lane.is_at_work()).map(|lane| lane.name.as_str()).collect();
    let waiting = race.lanes.iter().any(|lane| lane.state() == "waiting");
    match &race.replay {
        Some(replay) => format!("A replay of {}, at {:.1}× its real speed.", race.name, replay.speed),
        None if race.stopping => "Stopping…".into(),
        None if race.download.is_some() => "Downloading the images and engines…".into(),
        None if race.looks_paused() => "Paused, with the clocks stopped.".into(),
        None => format!(
            "Racing on {}.{}",
            working.join(", "),
            if waiting { " Lanes on one processor take turns." } else { "" }
        ),
    }
}
