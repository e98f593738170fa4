//! Adds and forgets agents, and takes in what they say about themselves.

use derby_protocol::AgentLink;
use derby_protocol::wire::{Reason, Refusal, Request, Role, Status, Welcome};

use super::action::AgentAction;
use super::agent::{Agent, Connection, HOME};
use super::state::AgentsState;
use super::stored::StoredAgent;
use crate::shell::{Effect, Shell, Undo};

const LONGEST_NAME: usize = 64;

/// What this reducer may read of the rest of the page.
pub(crate) struct Context {
    /// The addresses of the agents on which a lane of this tab has not ended.
    pub in_use: Vec<String>,
    pub is_workshop: bool,
}

pub(crate) fn reduce(agents: &mut AgentsState, action: AgentAction, context: &Context, shell: &mut Shell) {
    match action {
        AgentAction::Add { link, name } => agents.add_problem = add(agents, &link, name.trim(), shell).err(),
        AgentAction::Forget { agent } => {
            let Some(known) = agents.find(&agent) else { return };
            let undo = Undo::Agent(known.link.clone(), known.name.clone());
            shell.inform_with_undo(format!("Forgot the agent {}.", known.label()), Some(undo));
            agents.add_problem = None;
            agents.forget(agent, &mut shell.effects);
        }
        AgentAction::Listed(stored) => follow_other_tab(agents, stored, context, shell),
        AgentAction::ListRuns { agent } => list_runs(&agent, shell),
        AgentAction::CancelRun { agent, run } => shell.effects.push(Effect::Send(agent, Request::cancel(run))),
        AgentAction::Uploading { agent, fraction } => {
            if let Some(known) = agents.find_mut(&agent) {
                known.upload = Some(fraction);
            }
        }
        AgentAction::Diagnosed { agent, cause } => {
            if let Some(known) = agents.find_mut(&agent).filter(|known| known.connection != Connection::Connected) {
                known.connection = Connection::Failed(cause);
            }
        }
    }
}

/// Asks an agent for its latest runs.
pub(crate) fn list_runs(address: &str, shell: &mut Shell) {
    shell.effects.push(Effect::Send(address.into(), Request::list(None)));
}

/// Marks an agent as connected, names it if it has no name, and cancels the runs that were stopped while it was away.
pub(crate) fn receive_welcome(agents: &mut AgentsState, address: &str, welcome: Welcome, shell: &mut Shell) {
    let machine: String = welcome.name.chars().filter(|&c| is_name_character(c)).take(LONGEST_NAME - 4).collect();
    let mut names = [machine.clone()].into_iter().chain((2..).map(|number| format!("{machine}-{number}")));
    let free_name = names.find(|name| !name.is_empty() && !is_taken(agents, name, address)).unwrap_or_default();
    let Some(agent) = agents.find_mut(address) else { return };
    agent.connection = Connection::Connected;
    agent.welcome = welcome;
    shell.effects.extend(agent.abandoned.drain(..).map(|run| Effect::Send(address.to_owned(), Request::cancel(run))));
    if agent.name.is_empty() {
        agent.name = free_name;
        shell.effects.push(agent.store());
    }
}

/// Takes an agent's devices and queues, and asks for its runs if the queues have changed.
pub(crate) fn receive_status(agents: &mut AgentsState, address: &str, status: Status, shell: &mut Shell) {
    let Some(agent) = agents.find_mut(address) else { return };
    let before = std::mem::replace(&mut agent.welcome.status, status);
    // In a room the queues are always changing, and a participant's runs are few.
    if before.queues != agent.welcome.status.queues && agent.welcome.role != Role::Participant {
        list_runs(address, shell);
    }
}

/// Takes a refusal that concerns no run.
pub(crate) fn receive_refusal(agents: &mut AgentsState, address: &str, refusal: Refusal) {
    // The agent closes the socket after refusing a hello or withdrawing a token, but not after a failed `list`.
    let is_hello = agents.find(address).is_some_and(|agent| agent.connection != Connection::Connected);
    if is_hello || refusal.reason == Reason::Token {
        agents.lose(address, Connection::Refused(refusal.message));
    }
}

fn add(agents: &mut AgentsState, link: &str, name: &str, shell: &mut Shell) -> Result<(), String> {
    let link: AgentLink = link.parse().map_err(|error| format!("That is not an agent's link: {error}."))?;
    if name.len() > LONGEST_NAME || !name.chars().all(is_name_character) {
        return Err(format!("Use at most {LONGEST_NAME} letters, digits, - or _ in the name."));
    }
    if is_taken(agents, name, &link.address) {
        return Err(format!("The name {name} is taken. Choose another."));
    }
    let name = if link.address == agents.browser.address { HOME } else { name };
    agents.connect(link, name.to_owned(), &mut shell.effects);
    Ok(())
}

/// Takes over what another tab has added or forgotten, but never gives up a connection that is in use here.
fn follow_other_tab(agents: &mut AgentsState, stored: Vec<StoredAgent>, context: &Context, shell: &mut Shell) {
    let stored: Vec<_> = stored.into_iter().filter_map(StoredAgent::into_agent).collect();
    let is_in_use = |agent: &Agent| agent.name == HOME || context.in_use.contains(&agent.link.address);
    let is_gone = |agent: &Agent| stored.iter().all(|other| other.link.address != agent.link.address);
    let gone = agents.known.iter().filter(|agent| is_gone(agent) && !is_in_use(agent));
    for address in gone.map(|agent| agent.link.address.clone()).collect::<Vec<_>>() {
        agents.hang_up(address, &mut shell.effects);
    }
    // A join code may be wrong, and the room counts each try.
    for Agent { link, name, .. } in stored.into_iter().filter(|agent| !(context.is_workshop && agent.name == HOME)) {
        match agents.find_mut(&link.address) {
            Some(known) if known.link == link || known.connection == Connection::Connected => {
                if !name.is_empty() {
                    known.name = name;
                }
            }
            _ => agents.dial(link, name, &mut shell.effects),
        }
    }
}

/// Returns whether lanes named after `name` could be taken for those of the browser, another agent or a node.
fn is_taken(agents: &AgentsState, name: &str, by_other_than: &str) -> bool {
    let has_node = |agent: &Agent| {
        agent.name == HOME && agent.devices().iter().any(|device| device.id.starts_with(&format!("{name}/")))
    };
    let mut others = agents.known.iter().filter(|agent| agent.link.address != by_other_than);
    !name.is_empty() && (["browser", HOME].contains(&name) || others.any(|agent| agent.name == name || has_node(agent)))
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}
