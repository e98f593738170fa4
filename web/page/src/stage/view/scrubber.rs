//! The slider that takes the screen to any snapshot, and the words that say which moment is shown.

use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::context::Context;
use crate::race::view::naming;
use crate::stage::action::StageAction;
use crate::stage::state::Timeline;
use crate::stage::timeline::Playhead;
use crate::ui::fields::Menu;
use crate::ui::{format, term};

/// Without `can_play` there is only the slider, for views that take too long over each moment.
pub(crate) fn view(context: &Context, can_play: bool) -> Html {
    let send = &context.send.stage;
    let timeline = context.timeline();
    let (index, count) = timeline.as_ref().map_or((0, 1), |timeline| (timeline.index, timeline.moments.len()));
    let is_playing = matches!(context.stage.playhead, Playhead::Playing(_)) && index + 1 < count;
    let oninput = send.reform(|event: InputEvent| {
        StageAction::Scrub(event.target_unchecked_into::<HtmlInputElement>().value_as_number() as usize)
    });
    let (text, action): (_, fn() -> StageAction) = match (is_playing, index + 1 < count) {
        (true, _) => ("Skip", || StageAction::Scrub(usize::MAX - 1)),
        (false, true) => ("Play on", || StageAction::Play),
        (false, false) => ("Watch again", || StageAction::Play),
    };
    let step = timeline.as_ref().map(|timeline| timeline.now().step);
    html! {
        <section class="card scrubber" aria-label="Time" data-step={step.map(|step| step.to_string())} data-playing={is_playing.then_some("")}>
            if can_play {
                <button class="small" disabled={count < 2} onclick={send.reform(move |_| action())}>{ text }</button>
            }
            <input
                type="range" min="0" max={(count - 1).max(1).to_string()} value={index.to_string()} disabled={count < 2} {oninput}
                aria-label="Snapshot" aria-valuetext={format!("step {}", step.unwrap_or_default())}
            />
            { match &timeline {
                Some(timeline) => caption(timeline, is_playing),
                None => html! { <p><small>{ "Once it has trained, drag here to go back in time." }</small></p> },
            } }
            { timeline.as_ref().filter(|timeline| timeline.race.lanes.len() > 1).map(|timeline| lane_menu(context, timeline)) }
        </section>
    }
}

fn caption(timeline: &Timeline, is_playing: bool) -> Html {
    let label = match (timeline.is_at_end(), timeline.lane.is_live()) {
        _ if is_playing => Some("Slow-motion replay"),
        (false, _) => Some("Looking back"),
        (true, true) if timeline.race.looks_paused() => Some("Paused"),
        (true, true) if timeline.race.replay.is_some() => Some("Replay"),
        (true, true) => Some("Live"),
        (true, false) => None,
    };
    let [step, steps] =
        [timeline.now().step, timeline.race.plan.total_steps()].map(|steps| format::count(steps as u64));
    html! {
        <p>
            if let Some(label) = label {
                <span class="badge">{ label }</span>
            }
            <span>{ term("Step") }{ " " }<b>{ step }</b>{ format!(" of {steps}") }</span>
        </p>
    }
}

fn lane_menu(context: &Context, timeline: &Timeline) -> Html {
    let names = timeline.race.lanes.iter().map(|lane| lane.name.clone());
    let options: Vec<_> = names.zip(naming::titles_in(timeline.race)).collect();
    html! { <Menu label="Watching" {options} value={timeline.lane.name.clone()} choose={context.send.stage.reform(StageAction::Watch)} /> }
}
