//! Start and the other controls, one sentence on how the race stands, and news for the user.

use derby_protocol::wire::Control;
use yew::prelude::*;

use super::{button, format, tabs, verdict, wording};
use crate::model::action::Action;
use crate::model::notice::{Notice, Undo};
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
                    <button data-repeats="" onclick={control(Control::Step)}>{ "Step" }</button>
                }
                <div class="saying">
                    <p role="status">{ wording::status(state) }</p>
                    for line in wording::work(state) {
                        <small>{ line }</small>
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
    let card = |notice: &Notice| {
        let undo = notice.undo.as_ref().map(|undo| if let Undo::Net(_) = undo { "Bring my net back" } else { "Undo" });
        html! {
            <p class={classes!("card", notice.is_problem.then_some("problem"))} role={notice.is_problem.then_some("alert")}>
                <span>{ &notice.text }</span>
                <span class="row">
                    { undo.map(|text| button(text, send, || Action::TakeBack)) }
                    { button("Dismiss", send, || Action::Tell(None)) }
                </span>
            </p>
        }
    };
    html! { <div class="notices" aria-live="polite">{ state.notice.as_ref().map(card) }</div> }
}
