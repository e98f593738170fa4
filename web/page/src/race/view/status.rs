//! Start and the other controls, and one sentence on how the race stands.

use derby_protocol::wire::Control;
use yew::prelude::*;

use super::context::Context;
use super::{forecast, verdict, wording};
use crate::build::BuildAction;
use crate::race::action::RaceAction;
use crate::race::model::Race;
use crate::shell::Tab;
use crate::ui::controls::button;
use crate::ui::format;

/// Draws the card. `lesson_link` leads back to an open lesson, and goes below the controls.
pub(crate) fn view(
    context: &Context,
    send: &Callback<RaceAction>,
    edit: &Callback<BuildAction>,
    open_tab: &Callback<Tab>,
    lesson_link: Html,
) -> Html {
    let live = context.race().filter(|race| race.is_live());
    let is_paused = live.is_some_and(Race::looks_paused);
    let can_pause = live.is_some_and(|race| race.replay.is_none() && !race.stopping && race.download.is_none());
    let control = |control| send.reform(move |_| RaceAction::Control(control));
    let is_on_software =
        context.races.ticked_offers().any(|offer| offer.placement.is_ok_and(|placement| placement.device.software));
    html! {
        <section class="card hero" id="race" aria-label="Race">
            <div class="controls">
                <button class="start" disabled={!context.can_start()} onclick={send.reform(|_| RaceAction::Start)}>{ "Start" }</button>
                if context.races.can_stop() {
                    <button onclick={send.reform(|_| RaceAction::Stop)}>{ "Stop" }</button>
                }
                if can_pause {
                    <button onclick={control(if is_paused { Control::Resume } else { Control::Pause })}>{ if is_paused { "Resume" } else { "Pause" } }</button>
                }
                if can_pause && is_paused {
                    <button data-repeats="" onclick={control(Control::Step)}>{ "Step" }</button>
                }
                <div class="saying">
                    <p role="status">{ wording::status(context) }</p>
                    for line in wording::work(context) {
                        <small>{ line }</small>
                    }
                </div>
            </div>
            if let Some(fraction) = live.and_then(|race| race.download) {
                <progress aria-label="Download" value={format!("{fraction:.3}")} />
            }
            if let Some(subset) = context.build.software_subset().filter(|_| is_on_software && live.is_none()) {
                <p class="caution">
                    { "A software GPU would take long over this. " }
                    { button(format!("Use the first {} images", format::count(subset.0 as u64)), edit, move || BuildAction::ChooseSubset(Some(subset))) }
                </p>
            }
            { forecast::view(context, edit) }
            { lesson_link }
            if let Some(race) = context.race().filter(|race| !race.is_live()) {
                { verdict::view(race) }
                if let Some(reads_drawings) = context.reads_drawings {
                    <p>{ Tab::Draw.shortcut(if reads_drawings { "Draw a digit for it to read" } else { "Give it a picture to read" }, open_tab) }</p>
                }
            }
        </section>
    }
}
