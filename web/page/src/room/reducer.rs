//! Joins the room, moves between its http and https, and sends the orders of teacher and participants.

use derby_protocol::room::{Answer, Order};
use derby_protocol::wire::{Reason, Refusal, Request};

use super::action::RoomAction;
use super::context::Context;
use super::following;
use super::state::RoomState;
use crate::agents::{AgentsState, Connection, WebGpu};
use crate::lessons;
use crate::shell::{Effect, Shell};

/// The most characters of a join code. An agent's token has more.
const LONGEST_CODE: usize = 16;

pub(crate) fn reduce(room: &mut RoomState, action: RoomAction, context: &mut Context, shell: &mut Shell) {
    match action {
        RoomAction::Join { code, nickname } => {
            room.code = code;
            room.nickname = Some(nickname);
            room.refusal = None;
            connect(room, context.page.agents, shell);
        }
        RoomAction::Order(order) => send_order(room, order, context, shell),
        RoomAction::AskForGpu(asks) => room.asks_for_gpu = asks,
        RoomAction::JoinRace => following::join_race(room, context, shell),
        RoomAction::Project(projects) => shell.shows_playground = !projects,
    }
}

/// Takes a link's join code. A participant who `has_moved` here from the room's other scheme is let in at once.
pub(crate) fn arrive_by_link(
    room: &mut RoomState,
    code: String,
    has_moved: bool,
    agents: &mut AgentsState,
    shell: &mut Shell,
) {
    room.code = code;
    if has_moved {
        let is_secure = agents.browser.address.starts_with("https:");
        room.is_trying_https = is_secure;
        room.came_for_gpu = is_secure;
        connect(room, agents, shell);
    }
}

fn connect(room: &RoomState, agents: &mut AgentsState, shell: &mut Shell) {
    // People type a code with spaces and dashes, and in either case.
    let code: String = room.code.chars().filter(char::is_ascii_alphanumeric).take(LONGEST_CODE).collect();
    agents.connect_home(if code.is_empty() { "0" } else { &code }, &mut shell.effects);
}

fn send_order(room: &mut RoomState, order: Order, context: &mut Context, shell: &mut Shell) {
    if context.page.agents.home().is_none_or(|agent| agent.connection != Connection::Connected) {
        return shell.complain_until_connected("The room is out of reach. Try again once this page has found it.");
    }
    if let Order::Send(assignment) = &order
        && let Some(id) = &assignment.lesson
    {
        lessons::open_unless_open(context.lessons, id, &mut context.page, shell);
    }
    room.pending_order = Some(order.clone());
    shell.notice = None;
    shell.effects.push(Effect::Send(context.page.agents.browser.address.clone(), Request::Room(order)));
}

/// Takes the agent's answer to the pending order.
pub(crate) fn receive_answer(room: &mut RoomState, answer: Answer, agents: &AgentsState, shell: &mut Shell) {
    match answer.refusal {
        Some(Refusal { reason: Reason::MissingBlob, digest: Some(digest), .. })
            if is_in_pending_order(room, &digest) =>
        {
            return shell.effects.push(Effect::Upload { agent: agents.browser.address.clone(), digest });
        }
        Some(refusal) => shell.complain(refusal.message),
        None => answer.message.into_iter().for_each(|message| shell.inform(message)),
    }
    shell.effects.extend(answer.csv.map(|text| Effect::SaveText { name: "room.csv".into(), text }));
    room.pending_order = None;
}

/// Returns whether the user's own order names this blob. The agent gets no other.
fn is_in_pending_order(room: &RoomState, digest: &str) -> bool {
    let json = room.pending_order.as_ref().and_then(|order| serde_json::to_string(order).ok());
    json.is_some_and(|json| json.contains(digest))
}

/// Sends the pending order again, if it was waiting for this blob.
pub(crate) fn finish_upload(
    room: &mut RoomState,
    digest: &str,
    outcome: &Result<(), String>,
    context: &mut Context,
    shell: &mut Shell,
) {
    let is_awaited = is_in_pending_order(room, digest);
    let Some(order) = room.pending_order.take_if(|_| is_awaited) else { return };
    match outcome {
        Ok(()) => send_order(room, order, context, shell),
        Err(problem) => shell.complain(format!("The weights or data could not be sent: {problem}.")),
    }
}

/// Starts afresh after a welcome from the page's own agent.
pub(crate) fn receive_welcome(room: &mut RoomState, context: &mut Context, shell: &mut Shell) {
    room.nickname = None;
    room.refusal = None;
    room.pending_order = None;
    room.is_trying_https = false;
    // The last reports may have been lost with the connection.
    room.reported.clear();
    room.attempt = None;
    if !context.page.agents.is_participant() {
        room.view = None;
    }
    report_hardware(room, context, shell);
}

/// Tells the room of a participant's computer, once the page knows both that it is in the room and what GPU it has.
pub(crate) fn report_hardware(room: &mut RoomState, context: &mut Context, shell: &mut Shell) {
    let browser = &context.page.agents.browser;
    let Some(webgpu) = browser.webgpu.as_ref().filter(|_| context.page.agents.is_participant()) else { return };
    let gpu = match webgpu {
        WebGpu::Adapter { name, software: true, .. } => format!(", {name} (software GPU)"),
        WebGpu::Adapter { name, .. } => format!(", {name}"),
        WebGpu::Missing { .. } => String::new(),
    };
    let order = Order::Hardware { hardware: format!("{}{gpu}", browser.computer) };
    shell.effects.push(Effect::Send(browser.address.clone(), Request::Room(order)));
    if !std::mem::take(&mut room.came_for_gpu) {
        return;
    }
    match webgpu {
        WebGpu::Missing { problem } => {
            shell.complain(format!("You kept your place, but there is no GPU lane. {problem}"))
        }
        WebGpu::Adapter { software: true, .. } => {
            shell.inform("You kept your place. This browser has only a software GPU, which is very slow.")
        }
        WebGpu::Adapter { name, .. } => {
            context.page.race.ticked.iter_mut().for_each(|lanes| lanes.push("browser/gpu".into()));
            shell.inform(format!("You kept your place, and {name} is now the lane browser/gpu."));
        }
    }
}

/// Takes a refusal from the page's own agent, and returns whether it was the room's.
///
/// The page then stops connecting, since each try counts as a guess at the code.
pub(crate) fn receive_refusal(
    room: &mut RoomState,
    refusal: &Refusal,
    context: &mut Context,
    shell: &mut Shell,
) -> bool {
    let agents = &mut *context.page.agents;
    let has_typed = room.nickname.is_some();
    let is_final = matches!(refusal.reason, Reason::Token | Reason::Nickname | Reason::Forbidden) || has_typed;
    if !context.is_workshop || !is_final || agents.home().is_none_or(|agent| agent.link.token.len() > LONGEST_CODE) {
        return false;
    }
    room.refusal = (has_typed || refusal.reason == Reason::Forbidden).then(|| refusal.clone());
    room.nickname = None;
    room.view = None;
    room.is_trying_https = false;
    agents.forget(agents.browser.address.clone(), &mut shell.effects);
    true
}

/// Returns the link to the room on https if the page is on http, and the other way round. One port speaks both.
///
/// The link's fragment is this one, with the join code added.
pub(crate) fn other_scheme_link(agents: &AgentsState, fragment: &str) -> String {
    let (scheme, rest) = agents.browser.address.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_once('/').unwrap_or_default();
    let (other, own_port) = if scheme == "http" { ("https", ":80") } else { ("http", ":443") };
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let port = if has_port { "" } else { own_port };
    let code = agents.home().map_or("", |agent| &agent.link.token);
    format!("{other}://{host}{port}/{path}#{fragment}&code={code}")
}
