//! The Lanes card, where the user ticks the lanes of the next race.

use yew::prelude::*;

use super::wording;
use crate::race::action::RaceAction;
use crate::race::offer::Offer;
use crate::race::overview::Overview;
use crate::ui::chart::LineStyle;
use crate::ui::legend::swatch;

pub(crate) fn view(races: Overview, send: &Callback<RaceAction>) -> Html {
    html! {
        <fieldset class="card" disabled={races.is_racing()}>
            <legend>{ "Lanes" }</legend>
            for offer in races.offers() {
                { lane(&offer, races.is_ticked(&offer), send) }
            }
            <label class="option">
                <input type="checkbox" checked={races.race.all_at_once} onchange={send.reform(|_| RaceAction::ToggleAllAtOnce)} />
                <span>
                    { "All at once" }
                    <small>{ "Otherwise lanes on one processor take turns, which keeps their times fair." }</small>
                </span>
            </label>
        </fieldset>
    }
}

fn lane(offer: &Offer, ticked: bool, send: &Callback<RaceAction>) -> Html {
    let name = offer.lane.clone();
    let onchange = send.reform(move |_| RaceAction::ToggleLane(name.clone()));
    html! {
        <label class={classes!("option", offer.placement.is_err().then_some("unavailable"))}>
            <input type="checkbox" name="lane" value={offer.lane.clone()} checked={ticked} disabled={offer.placement.is_err() && !ticked} {onchange} />
            <span>
                <span class="lane-name">{ &offer.lane }{ swatch(LineStyle::Lane(offer.index)) }</span>
                { match &offer.placement {
                    Err(problem) => html! { <small>{ problem.to_string() }</small> },
                    Ok(placement) => html! {
                        <>
                            <small>{ format!("{} · {}", placement.device.name, placement.device.detail) }</small>
                            if let Some(queue) = offer.queue {
                                <small>{ wording::queue(queue) }</small>
                            }
                            if !placement.device.caution.is_empty() {
                                <small class="caution">{ &placement.device.caution }</small>
                            }
                            { placement.device.certified_in_words().map(|words| html! { <small>{ words }</small> }) }
                            if placement.device.software {
                                <small class="caution">{ "Software GPU: the CPU emulates it, very slowly." }</small>
                            }
                        </>
                    },
                } }
            </span>
        </label>
    }
}
