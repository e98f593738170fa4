//! The Lanes card, where the user ticks the lanes of the next race.

use derby_protocol::Precision;
use derby_spec::Plan;
use yew::prelude::*;

use super::wording;
use crate::race::action::RaceAction;
use crate::race::cpu_workers::CpuWorkers;
use crate::race::offer::Offer;
use crate::race::overview::Overview;
use crate::race::placement::Place;
use crate::shell::BrowserEngine;
use crate::ui::chart::LineStyle;
use crate::ui::fields::Menu;
use crate::ui::legend::swatch;
use crate::ui::term;

pub(crate) fn view(races: Overview, plan: Option<&Plan>, send: &Callback<RaceAction>) -> Html {
    let offers = races.offers();
    // A lane that a link has named keeps a row of its own, which says why its device refuses it.
    let is_folded =
        |offer: &Offer, under: &Offer| offer.is_variant_of(under) && offer.placement.is_ok() == under.placement.is_ok();
    html! {
        <fieldset class="card" disabled={races.is_racing()}>
            <legend>{ "Lanes" }</legend>
            for offer in offers.iter().filter(|offer| !offers.iter().any(|other| is_folded(offer, other))) {
                { lane(offer, races.is_ticked(offer), send) }
                { precisions(races, offers.iter().filter(|other| is_folded(other, offer)).collect(), send) }
                if races.is_ticked(offer) && offer.placement.as_ref().is_ok_and(|own| own.place == Place::Browser(BrowserEngine::Cpu)) {
                    { workers(races, plan, send) }
                }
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

/// Draws one line with a device's lanes in other precisions than float32, if it has any.
fn precisions(races: Overview, offers: Vec<&Offer>, send: &Callback<RaceAction>) -> Option<Html> {
    let choice = |offer: &Offer| {
        let name = offer.lane.clone();
        let onchange = send.reform(move |_| RaceAction::ToggleLane(name.clone()));
        let precision = Precision::split(&offer.lane).1;
        let is_emulated = offer.placement.as_ref().is_ok_and(|placement| placement.device.emulates(precision));
        let words = format!("{precision}{}", if is_emulated { " (emulated)" } else { "" });
        let checked = races.is_ticked(offer);
        html! {
            <label class="check">
                <input
                    type="checkbox" name="lane" value={offer.lane.clone()} aria-label={format!("{} in {words}", Precision::split(&offer.lane).0)}
                    {checked} disabled={offer.placement.is_err() && !checked} {onchange}
                />
                { words }{ checked.then(|| swatch(LineStyle::Lane(offer.index))) }
            </label>
        }
    };
    (!offers.is_empty()).then(|| {
        html! { <div class="precisions"><small>{ "Other " }{ term("precisions") }</small>{ for offers.into_iter().map(choice) }</div> }
    })
}

fn workers(races: Overview, plan: Option<&Plan>, send: &Callback<RaceAction>) -> Html {
    let cores = races.agents.browser.cores;
    let automatic =
        plan.map_or("Automatic".into(), |plan| format!("Automatic: {}", CpuWorkers(None).count(plan, cores)));
    let numbers = (1..=CpuWorkers::most(cores)).map(|count| (count.to_string(), count.to_string()));
    let options: Vec<_> = [(CpuWorkers(None).text(), automatic)].into_iter().chain(numbers).collect();
    let chosen = CpuWorkers(races.race.cpu_workers.0.map(|count| count.min(CpuWorkers::most(cores))));
    let choose = send.reform(|text: String| RaceAction::ChooseWorkers(CpuWorkers::read(Some(&text))));
    html! {
        <div class="workers">
            <Menu label="Workers" name="Workers of browser/cpu" {options} value={chosen.text()} {choose} />
        </div>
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
