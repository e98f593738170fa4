//! The teacher's view, for a projector. Nothing on it is secret from the room.

use derby_protocol::room::{Assignment, Order};
use yew::prelude::*;

use super::{board, invitation, members, orders, race};
use crate::model::action::Action;
use crate::model::agent::Contact;
use crate::model::state::State;
use crate::model::workshop::RoomAction;
use crate::view::{button, setup};

/// Between the room and the playground.
pub(in crate::view) fn switch(state: &State, send: &Callback<Action>) -> Html {
    let choice = |projects: bool, text: &'static str| {
        let onchange = send.reform(move |_| Action::Room(RoomAction::Project(projects)));
        html! { <label><input type="radio" name="view" checked={state.workshop.shows_playground != projects} {onchange} />{ text }</label> }
    };
    html! { <div class="segments" role="radiogroup" aria-label="View">{ choice(true, "Room") }{ choice(false, "Playground") }</div> }
}

/// `None` unless it is to be shown.
pub(in crate::view) fn view(state: &State, send: &Callback<Action>) -> Option<Html> {
    let room = state.workshop.view.as_ref().filter(|_| !state.workshop.shows_playground)?;
    let (desk, order) = (room.desk.as_ref()?, orders(send));
    let is_lost = state.home().is_none_or(|agent| agent.contact != Contact::Connected);
    Some(html! {
        <>
            <div class="race">
                if is_lost {
                    <p class="card problem" role="alert">{ "The agent is out of reach. Start it again with the same command: the room is kept." }</p>
                }
                if let Some(trouble) = &desk.trouble {
                    <p class="card problem" role="alert">{ format!("The room cannot be saved, so a restart would lose its latest changes: {trouble}.") }</p>
                }
                { invitation::view(desk, room.race.is_some(), &order) }
                { room.race.as_ref().map(|race| race::view(race, &order)) }
                <div class={classes!("race", room.board.is_empty().then_some("arriving"))}>
                    { board::card(room, &order) }
                    { members::view(desk, &order) }
                </div>
            </div>
            <div class="side">
                { lessons(state, room.assignment.as_ref(), &order) }
                { setup::network(state, send, spec_buttons(state, room.assignment.as_ref(), &order)) }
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

fn lessons(state: &State, sent: Option<&Assignment>, order: &Callback<Order>) -> Html {
    let item = |id: &String, title: &String| {
        let (is_current, mut assignment) =
            (sent.is_some_and(|sent| sent.lesson.as_ref() == Some(id)), Assignment::default());
        assignment.lesson = Some(id.clone());
        html! {
            <li aria-current={is_current.then_some("true")}>
                <div>{ title }<small>{ is_current.then_some("Everyone has this one.") }</small></div>
                <button class="small" aria-label={format!("Send {title}")} onclick={order.reform(move |_| Order::Send(assignment.clone()))}>{ "Send" }</button>
            </li>
        }
    };
    html! {
        <section class="card" aria-labelledby="to-send">
            <h2 id="to-send">{ "Lessons" }</h2>
            <ol class="syllabus">{ for state.catalogue.lessons.iter().map(|lesson| item(&lesson.id, &lesson.title)) }</ol>
            for problem in &state.catalogue.problems {
                <p class="problem">{ problem }</p>
            }
        </section>
    }
}

fn spec_buttons(state: &State, sent: Option<&Assignment>, order: &Callback<Order>) -> Html {
    let Some(spec) = state.choice.spec().map(|spec| spec.to_value()) else { return html! {} };
    let mut assignment = Assignment::default();
    assignment.spec = Some(spec.clone());
    let offers = state.offers().into_iter().filter(|offer| offer.is_ticked_by_default() || state.is_ticked(offer));
    let devices: Vec<_> = offers.filter_map(|offer| offer.device_on(&state.hardware.address)).collect();
    // With a data set or weights to upload, that can take a while.
    let is_sending =
        matches!(&state.workshop.errand, Some(Order::Race { .. } | Order::Send(Assignment { spec: Some(_), .. })));
    let news = match sent.and_then(|sent| sent.spec.as_ref()) {
        _ if is_sending => Some("Sending…".into()),
        Some(sent) if *sent == spec => Some("Sent. The room has this net.".into()),
        Some(sent) => Some(format!(
            "The room was last sent another net, {:.60}.",
            sent["name"].as_str().unwrap_or("which has no name")
        )),
        None => None,
    };
    let race = order.reform(move |_| Order::Race { spec: spec.clone(), devices: devices.clone() });
    html! {
        <>
            <button class="primary" onclick={race}>{ "Race the room" }</button>
            { button("Send this net", order, move || Order::Send(assignment.clone())) }
            <small aria-live="polite" data-sent="">{ news }</small>
        </>
    }
}
