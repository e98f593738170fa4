//! Joining the room, and a participant's place in it.

use derby_protocol::room::{Order, RoomRace};
use derby_protocol::wire::Reason;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::context::Context;
use super::{board, poll};
use crate::agents::Connection;
use crate::room::action::RoomAction;
use crate::room::leaderboard;
use crate::room::state::RoomState;
use crate::ui::controls::button;
use crate::ui::format;

/// Draws the form to join with, or the participant's card. `switch_scheme` moves the page between http and https.
pub(crate) fn view(
    room: &RoomState,
    context: &Context,
    send: &Callback<RoomAction>,
    switch_scheme: &Callback<()>,
) -> Html {
    let agents = context.races.agents;
    let trouble = agents.home().filter(|agent| matches!(agent.connection, Connection::Failed(_)));
    let trouble = trouble.map(|_| "The room is out of reach. Check your wifi; this page keeps trying.".to_owned());
    if context.catalogue.workshop && room.is_outside(agents) {
        let problem = room.refusal.as_ref().map(|refusal| refusal.message.clone()).or(trouble);
        let is_code_wrong = room.refusal.as_ref().is_some_and(|refusal| refusal.reason == Reason::Token);
        return html! { <JoinForm code={room.code.clone()} {is_code_wrong} {problem} join={send.clone()} /> };
    }
    let Some((view, me)) = room.view.as_ref().and_then(|view| Some((view, view.me.as_ref()?))) else {
        return html! {};
    };
    // A lesson's net is not the participant's choice.
    let parameters = context.build.spec().filter(|_| context.lessons.lesson.is_none()).map(|spec| spec.parameters());
    let over_budget = parameters.filter(|&parameters| parameters > view.challenge.budget);
    let attempt = context.lessons.attempt();
    let is_checking = matches!(room.pending_order, Some(Order::EnterRun { .. } | Order::EnterWeights { .. }));
    html! {
        <section class="card seat" aria-label="Room">
            <div class="title">
                <p>{ "You are in the room as " }<b data-nickname="">{ &me.nickname }</b>{ "." }</p>
                if !agents.browser.is_secure && !room.asks_for_gpu {
                    { button("Use my GPU", send, || RoomAction::AskForGpu(true)) }
                }
            </div>
            if let Some(trouble) = trouble {
                <p class="caution">
                    { trouble }{ " " }
                    if agents.browser.address.starts_with("https:") {
                        { button("Back to the plain address", switch_scheme, || ()) }
                    }
                </p>
            }
            if room.asks_for_gpu {
                <div class="warning">
                    <p>{ "A browser lends its GPU only to a secure page. The teacher's laptop made its own certificate, so your browser will warn that the connection is not private. That is expected here, and only here." }</p>
                    <p>{ "Choose Advanced or Show Details, then Proceed, Accept or Visit. You keep your place, your net and your lesson; your History, data sets and loaded weights stay on this address. If the browser offers no way on, press Back." }</p>
                    <div class="row">
                        { button("Go to the secure page", switch_scheme, || ()) }
                        { button("Stay here", send, || RoomAction::AskForGpu(false)) }
                    </div>
                </div>
            }
            if let Some(race) = view.race.as_ref().filter(|race| !race.is_stopped || !race.standings.is_empty()) {
                <p data-room-race="">
                    { place(race) }{ " " }
                    if room.can_join_race(context.races) {
                        { button("Join the race", send, || RoomAction::JoinRace) }
                    }
                </p>
            }
            if let Some(poll) = &view.poll {
                <div class="poll">
                    <h2>{ "The class's guesses" }</h2>
                    <small>{ &poll.question }</small>
                    { poll::spread(poll, attempt.as_ref().filter(|own| own.lesson == poll.lesson).map(|own| &*own.guess)) }
                </div>
            }
            <details>
                <summary><span>{ "Leaderboard" }</span>{ " " }<small>{ board::rules(view.challenge) }</small></summary>
                { board::table(view) }
            </details>
            if let Some(parameters) = over_budget {
                <small class="caution" data-over-budget="">
                    { format!("Your present net has {} parameters, which is too many for the leaderboard.", format::count(parameters)) }
                </small>
            }
            <div class="row">
                if is_checking {
                    <p>{ "The agent is checking your net…" }</p>
                } else {
                    for (lane, entry) in leaderboard::candidates(context.races) {
                        { button(format!("Enter {} in the leaderboard", lane.name), send, move || RoomAction::Order(entry.clone())) }
                    }
                }
            </div>
        </section>
    }
}

fn place(race: &RoomRace) -> String {
    let name = race.spec["name"].as_str().unwrap_or("a net");
    let places = race.standings.iter().filter_map(|lane| Some(format!("your {} is number {}", lane.lane, lane.rank?)));
    match places.reduce(|all, place| format!("{all} and {place}")) {
        Some(places) => {
            format!("In the room's race of {name:.60}, {places} of {}.", format::counted(race.lanes, "lane"))
        }
        None if race.is_stopped => "The teacher has stopped the room's race.".into(),
        None => format!("The room's race is on {name:.60}."),
    }
}

#[derive(PartialEq, Properties)]
struct JoinProps {
    code: String,
    is_code_wrong: bool,
    problem: Option<String>,
    join: Callback<RoomAction>,
}

/// Asks for a nickname, and for the code too unless a link or a QR code has brought a right one along.
#[component]
fn JoinForm(JoinProps { code, is_code_wrong, problem, join }: &JoinProps) -> Html {
    let fields = [use_node_ref(), use_node_ref()];
    let known = code.clone();
    let [code_field, nickname_field] = fields.clone();
    let asks_for_code = use_mut_ref(|| code.is_empty());
    *asks_for_code.borrow_mut() |= is_code_wrong;
    let onsubmit = join.reform(move |event: SubmitEvent| {
        event.prevent_default();
        let [code, nickname] =
            fields.each_ref().map(|field| field.cast::<HtmlInputElement>().map(|input| input.value()));
        RoomAction::Join { code: code.unwrap_or_else(|| known.clone()), nickname: nickname.unwrap_or_default() }
    });
    html! {
        <section class="card hero joining" aria-labelledby="joining">
            <h2 id="joining">{ "Join the room" }</h2>
            <form {onsubmit}>
                if *asks_for_code.borrow() {
                    <div class="field">
                        <label for="join-code">{ "Join code" }</label>
                        <input id="join-code" ref={code_field} required=true autocomplete="off" autocapitalize="characters" spellcheck="false" />
                    </div>
                }
                <div class="field">
                    <label for="nickname">{ "Nickname" }</label>
                    <input id="nickname" ref={nickname_field} required=true maxlength="24" autocomplete="off" />
                </div>
                <button class="primary">{ "Join" }</button>
            </form>
            <small>{ "The room sees your nickname, your kind of computer and your results. Only the teacher can find out what you guessed." }</small>
            if let Some(problem) = problem {
                <p class="problem" role="alert">{ problem }</p>
            }
        </section>
    }
}
