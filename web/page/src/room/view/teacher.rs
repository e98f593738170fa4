//! The teacher's view, for a projector. Nothing on it is secret from the room.

use derby_protocol::catalogue::Catalogue;
use derby_protocol::room::{Assignment, Desk, Order};
use serde_json::Value;
use yew::prelude::*;

use super::context::Context;
use super::{board, invitation, members, poll, race};
use crate::agents::Connection;
use crate::build::BuildAction;
use crate::build::view::summary;
use crate::room::action::RoomAction;
use crate::room::state::RoomState;
use crate::ui::controls::button;

/// Draws the switch between the room and the playground.
pub(crate) fn switch(shows_playground: bool, send: &Callback<RoomAction>) -> Html {
    let choice = |projects: bool, text: &'static str| {
        let onchange = send.reform(move |_| RoomAction::Project(projects));
        html! { <label><input type="radio" name="view" checked={shows_playground != projects} {onchange} />{ text }</label> }
    };
    html! { <div class="segments" role="radiogroup" aria-label="View">{ choice(true, "Room") }{ choice(false, "Playground") }</div> }
}

/// Draws the room, or returns `None` if the user is not its teacher.
pub(crate) fn view(
    state: &RoomState,
    context: &Context,
    send: &Callback<RoomAction>,
    edit: &Callback<BuildAction>,
) -> Option<Html> {
    let room = state.view.as_ref()?;
    let desk = room.desk.as_ref()?;
    let order = send.reform(RoomAction::Order);
    let is_lost = context.races.agents.home().is_none_or(|agent| agent.connection != Connection::Connected);
    let race = room.race.as_ref().map(|race| race::view(race, &order));
    let is_race_newer = room.race.as_ref().map(|race| race.number) >= room.assignment.as_ref().map(|sent| sent.number);
    Some(html! {
        <>
            <div class="race">
                if is_lost {
                    <p class="card problem" role="alert">{ "The agent is out of reach. Start it again with the same command: the room is kept." }</p>
                }
                if let Some(trouble) = &desk.trouble {
                    <p class="card problem" role="alert">{ format!("The room cannot be saved, so a restart would lose its latest changes: {trouble}.") }</p>
                }
                { invitation::view(desk, room.race.is_some() || room.poll.is_some(), &order) }
                // What the teacher did last comes first. Both numbers come from the clock.
                { if is_race_newer { race.clone() } else { None } }
                { room.poll.as_ref().map(|poll| poll::card(poll, desk, &order)) }
                { if is_race_newer { None } else { race } }
                <div class={classes!("race", room.board.is_empty().then_some("arriving"))}>
                    { board::card(room, &order) }
                    { members::view(desk, &order) }
                </div>
            </div>
            <div class="side">
                { lessons(context.catalogue, room.assignment.as_ref(), desk, &order) }
                { summary::view(context.build, &context.lessons.locks(), context.races.is_racing(), edit, spec_buttons(state, context, &order)) }
                <div class="row">
                    { button("Export the results", &order, || Order::Export) }
                    if desk.has_hidden_race {
                        { button("Show the last race", &order, || Order::ShowRace { shown: true }) }
                    }
                </div>
            </div>
        </>
    })
}

fn lessons(catalogue: &Catalogue, sent: Option<&Assignment>, desk: &Desk, order: &Callback<Order>) -> Html {
    let item = |id: &String, title: &String| {
        let is_current = sent.is_some_and(|sent| sent.lesson.as_ref() == Some(id));
        let finished = desk.finished.iter().rfind(|(lesson, _)| lesson == id).map(|(_, finished)| finished);
        let news = match finished {
            _ if is_current => Some("Everyone has this one.".into()),
            finished => finished.map(|finished| format!("Sent earlier. {finished} finished.")),
        };
        let mut assignment = Assignment::default();
        assignment.lesson = Some(id.clone());
        html! {
            <li aria-current={is_current.then_some("true")}>
                <div>{ title }<small>{ news }</small></div>
                <button class="small" aria-label={format!("Send {title}")} onclick={order.reform(move |_| Order::Send(assignment.clone()))}>{ "Send" }</button>
            </li>
        }
    };
    html! {
        <section class="card" aria-labelledby="to-send">
            <h2 id="to-send">{ "Lessons" }</h2>
            <ol class="syllabus">{ for catalogue.lessons.iter().map(|lesson| item(&lesson.id, &lesson.title)) }</ol>
            for problem in catalogue.problems.iter().chain(&catalogue.warnings) {
                <p class="problem">{ problem }</p>
            }
        </section>
    }
}

fn spec_buttons(state: &RoomState, context: &Context, order: &Callback<Order>) -> Html {
    let Some(spec) = context.build.spec().map(|spec| spec.to_value()) else { return html! {} };
    let mut assignment = Assignment::default();
    assignment.spec = Some(spec.clone());
    let offers = context
        .races
        .offers()
        .into_iter()
        .filter(|offer| offer.is_ticked_by_default() || context.races.is_ticked(offer));
    let devices: Vec<_> = offers.filter_map(|offer| offer.device_on(&context.races.agents.browser.address)).collect();
    let news = sending_in_words(state, &spec);
    let race = order.reform(move |_| Order::Race { spec: spec.clone(), devices: devices.clone() });
    html! {
        <>
            <button class="primary" onclick={race}>{ "Race the room" }</button>
            { button("Send this net", order, move || Order::Send(assignment.clone())) }
            <small aria-live="polite" data-sent="">{ news }</small>
        </>
    }
}

/// Says whether the room has `spec`, which is the net in the editor.
pub(crate) fn sending_in_words(state: &RoomState, spec: &Value) -> Option<String> {
    // With a data set or weights to upload, that can take a while.
    if matches!(&state.pending_order, Some(Order::Race { .. } | Order::Send(Assignment { spec: Some(_), .. }))) {
        return Some("Sending…".into());
    }
    let sent = state.view.as_ref()?.assignment.as_ref()?.spec.as_ref()?;
    if sent == spec {
        return Some("Sent. The room has this net.".into());
    }
    Some(format!("The room was last sent another net, {:.60}.", sent["name"].as_str().unwrap_or("which has no name")))
}
