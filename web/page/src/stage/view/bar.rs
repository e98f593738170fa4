//! The controls that stay in view: Start, Pause, Step, Stop and the learning rate.

use derby_protocol::catalogue::Part;
use derby_protocol::wire::Control;
use yew::prelude::*;

use super::context::Context;
use crate::build::BuildAction;
use crate::race::{Race, RaceAction};
use crate::stage::action::StageAction;
use crate::stage::timeline::Playhead;
use crate::ui::fields::Menu;

/// The rates on offer, beside the one in force.
const RATES: [f64; 11] = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];

pub(crate) fn view(context: &Context) -> Html {
    let can_start = context.races.can_start() && context.build.plan.is_ok();
    let send = &context.send.race;
    let (is_paused, pause, step) = transport(context, can_start);
    let on_click = |press: Option<Callback<()>>| press.map(|press| press.reform(|_: MouseEvent| ()));
    html! {
        <div class="controls">
            <button class="start" disabled={!can_start} onclick={send.reform(|_| RaceAction::Start)}>{ "Start" }</button>
            if context.races.can_stop() {
                <button class="stop" onclick={send.reform(|_| RaceAction::Stop)}>{ "Stop" }</button>
            }
            <button class="pause" disabled={pause.is_none()} onclick={on_click(pause.clone())}>{ if is_paused { "Resume" } else { "Pause" } }</button>
            <button data-repeats="" title="Train on one batch of images, and wait" disabled={step.is_none()} onclick={on_click(step.clone())}>{ "Step" }</button>
            if !context.locks.hides(Part::Optimizer) {
                { rate(context) }
            }
        </div>
    }
}

/// Returns whether things are paused, and what Pause and Step do. They work a live race, and after it its playback.
fn transport(context: &Context, can_start: bool) -> (bool, Option<Callback<()>>, Option<Callback<()>>) {
    let control = |control| Some(context.send.race.reform(move |()| RaceAction::Control(control)));
    if let Some(race) = context.races.race.current.as_ref().filter(|race| race.is_live()) {
        let is_paused = race.looks_paused();
        return match race.takes_controls() {
            true => {
                (is_paused, control(if is_paused { Control::Resume } else { Control::Pause }), control(Control::Step))
            }
            false => (false, None, None),
        };
    }
    let scrub = |index| Some(context.send.stage.reform(move |()| StageAction::Scrub(index)));
    match context.timeline().filter(|timeline| !timeline.is_at_end()).map(|timeline| timeline.index) {
        Some(index) if matches!(context.stage.playhead, Playhead::Playing(_)) => {
            (false, scrub(index), scrub(index + 1))
        }
        Some(index) => (true, Some(context.send.stage.reform(|()| StageAction::Play)), scrub(index + 1)),
        None => (false, None, can_start.then(|| context.send.race.reform(|()| RaceAction::StartStepping))),
    }
}

/// Draws the rate: the race's while that runs, and otherwise the next race's.
fn rate(context: &Context) -> Html {
    let live = context.races.race.current.as_ref().filter(|race| race.is_live());
    let watched = |race: &Race| race.lanes.get(context.stage.lane).map(|lane| lane.name.clone()).unwrap_or_default();
    let next = context.build.spec();
    let (now, obstacle, set) = match live.map(watched) {
        Some(watched) => (
            context.races.rate(&watched),
            context.races.can_change_rate().err(),
            context.send.race.reform(move |rate| RaceAction::ChangeRate { rate, watched: watched.clone() }),
        ),
        None => (
            next.map(|spec| spec.optimizer().lr()),
            next.is_none().then_some("The spec cannot run."),
            context.send.build.reform(BuildAction::SetRate),
        ),
    };
    let is_locked = context.locks.locks(Part::Optimizer) || live.is_some() && context.locks.locks(Part::Schedule);
    let obstacle = obstacle.or(is_locked.then_some("The lesson or its link has locked it."));
    let varies = live.is_none() && next.is_some_and(|spec| !spec.rate_changes().is_empty());
    let mut rates: Vec<_> = RATES.into_iter().chain(now).collect();
    rates.sort_by(f64::total_cmp);
    rates.dedup();
    let mut options: Vec<_> = rates.iter().map(|rate| (rate.to_string(), rate.to_string())).collect();
    options.extend(varies.then(|| (String::new(), "varies".into())));
    let value = now.filter(|_| !varies).map(|rate| rate.to_string()).unwrap_or_default();
    let choose = Callback::from(move |rate: String| rate.parse().into_iter().for_each(|rate| set.emit(rate)));
    html! {
        <fieldset class="guard rate" disabled={obstacle.is_some()} title={obstacle}>
            <Menu label="Learning rate" name="Learning rate of the race" {options} {value} {choose} />
        </fieldset>
    }
}
