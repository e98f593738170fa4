//! What to expect of the next race: which lanes it would not fit, and how long the others may take.

use derby_spec::Plan;
use yew::prelude::*;

use super::context::Context;
use crate::build::BuildAction;
use crate::build::draft::Edit;
use crate::race::memory::{self, Need, Shortfall};
use crate::race::overview::Overview;
use crate::race::placement::{Place, Placement};
use crate::race::speeds::Duration;
use crate::shell::BrowserEngine;
use crate::ui::controls::button;
use crate::ui::format;

/// A race that is shorter on every lane needs no warning.
const LEAST_SECONDS: f64 = 10.0;

/// Nearly every GPU has this much to spare.
const LEAST_GPU_BYTES: u64 = 1 << 30;

pub(super) fn view(context: &Context, edit: &Callback<BuildAction>) -> Html {
    let Some(plan) = context.build.plan.as_ref().ok().filter(|_| !context.races.is_racing()) else { return html! {} };
    html! {
        <>
            for (text, batch) in shortfalls(context.races, plan) {
                <p class="caution" data-shortfall="">
                    { text }
                    if batch > 0 {
                        { " " }
                        { button(format!("Use a batch of {batch}"), edit, move || BuildAction::Edit(Edit::Set("/batch_size".into(), batch.into()))) }
                    }
                </p>
            }
            if let Some(text) = durations(context.races, plan) {
                <small data-estimate="">{ text }</small>
            }
        </>
    }
}

/// Returns a warning for each ticked lane that may lack the memory, with a batch that would fit there, or else 0.
pub(crate) fn shortfalls(races: Overview, plan: &Plan) -> Vec<(String, usize)> {
    let batch = plan.batch_size();
    let warning = |(lane, placement): (String, Placement)| {
        if let Some(Shortfall { place, need, room, largest_batch }) = shortfall(races, &placement, plan) {
            let cure = match largest_batch {
                0 => "Not even a batch of 1 would fit: use a smaller net, or an agent's lane.".into(),
                _ => format!("The largest batch that would fit is about {largest_batch}."),
            };
            let [need, room] = [need, room].map(format::bytes);
            let cause = format!("a batch of {batch} needs about {need}, and {place} has room for {room}");
            return Some((format!("This will not fit {lane}: {cause}. {cure}"), largest_batch));
        }
        let Place::Browser(engine @ (BrowserEngine::Gpu | BrowserEngine::Burn)) = placement.place else { return None };
        let need = Need::of(engine, plan.spec()).at(batch);
        let text = format!(
            "{lane} needs about {} of the GPU's memory. A browser cannot tell how much is free.",
            format::bytes(need)
        );
        (need > LEAST_GPU_BYTES && !placement.device.software).then_some((text, 0))
    };
    placed_lanes(races).filter_map(warning).collect()
}

fn placed_lanes(races: Overview) -> impl Iterator<Item = (String, Placement)> {
    races
        .ticked_offers()
        .filter(|offer| !offer.is_recording())
        .filter_map(|offer| Some((offer.lane, offer.placement.ok()?)))
}

fn shortfall(races: Overview, placement: &Placement, plan: &Plan) -> Option<Shortfall> {
    memory::shortfall(placement, races.agents.browser.webgpu.as_ref(), plan)
}

/// Estimates the time on each ticked lane that the plan fits, if any is long.
pub(crate) fn durations(races: Overview, plan: &Plan) -> Option<String> {
    let speedup = races.race.cpu_workers.speedup(plan, races.agents.browser.cores);
    let estimates: Vec<_> = placed_lanes(races)
        .filter(|(_, placement)| shortfall(races, placement, plan).is_none())
        .map(|(lane, placement)| (races.race.speeds.estimate(&lane, &placement, plan, speedup), lane))
        .collect();
    let in_words = |(estimate, lane): &(Option<Duration>, String)| {
        let Some(estimate) = estimate else { return format!("unknown on {lane} until it has ended a race here") };
        let step =
            (estimate.step_seconds >= 1.0).then(|| format!(", at {} a step", format::roughly(estimate.step_seconds)));
        let basis =
            if estimate.is_measured { "from its earlier races" } else { "a guess until it has ended a race here" };
        format!("about {} on {lane}{} ({basis})", format::roughly(estimate.seconds), step.unwrap_or_default())
    };
    let is_long = |(estimate, _): &(Option<Duration>, _)| estimate.is_some_and(|known| known.seconds >= LEAST_SECONDS);
    let text = || format!("Estimated time: {}.", estimates.iter().map(in_words).collect::<Vec<_>>().join("; "));
    estimates.iter().any(is_long).then(text)
}
