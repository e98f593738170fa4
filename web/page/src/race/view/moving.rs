//! The menu that moves a paused lane, and what the page says of a move.

use yew::prelude::*;

use super::naming;
use crate::race::action::RaceAction;
use crate::race::lane::{Lane, Launch};
use crate::race::model::Race;
use crate::race::moving::Move;
use crate::race::overview::Overview;
use crate::ui::controls::button;
use crate::ui::fields::Menu;

/// Draws the devices to which a lane can move, or the way to call its move off. Most lanes have neither.
pub(super) fn control(races: Overview, race: &Race, lane: &Lane, send: &Callback<RaceAction>) -> Html {
    if let Some(moving) = race.move_of(lane) {
        return html! { if !moving.is_return { { button("Cancel the move", send, || RaceAction::CancelMove) } } };
    }
    let offers = races.destinations(lane);
    if offers.is_empty() {
        return html! {};
    }
    let titles = naming::titles(offers.iter().map(|offer| (&*offer.lane, offer.placement.as_ref().ok())));
    let mut options = vec![(String::new(), "Choose a device".to_owned())];
    for (offer, title) in offers.into_iter().zip(titles) {
        let id = if title.contains(&offer.lane) { String::new() } else { format!(" ({})", offer.lane) };
        let is_software = offer.placement.is_ok_and(|placement| placement.device.software);
        options.push((offer.lane, format!("{title}{id}{}", if is_software { ", a software GPU" } else { "" })));
    }
    let run = lane.run.clone();
    let choose = send.reform(move |to| RaceAction::Move { run: run.clone(), to });
    let name = format!("Move to… ({})", lane.name);
    html! { <div class="move"><Menu label="Move to…" {name} {options} value="" {choose} /></div> }
}

/// Says how far a move has come.
pub(super) fn in_words(races: Overview, moving: &Move) -> String {
    let target = &moving.target;
    let upload = target.agent().and_then(|address| races.agents.find(address)?.upload);
    let stage = match (target.launch, upload, target.record.position) {
        _ if target.disconnected => "its agent is out of reach".into(),
        (Launch::Waiting, ..) if target.checkpoint.is_none() => "taking its checkpoint".into(),
        (Launch::Uploading, Some(sent), _) => format!("{:.0}% sent", 100.0 * sent),
        (.., Some(position)) => format!("queued there at position {position}"),
        _ => "setting up".into(),
    };
    format!("Moving {}to {}: {stage}…", if moving.is_return { "back " } else { "" }, target.name)
}
