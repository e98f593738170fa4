//! Routes what an agent says to the features that it concerns.

use derby_protocol::EventKind;
use derby_protocol::wire::{Refusal, Reply, Request, Welcome};

use super::state::State;
use crate::race::{moves, remote};
use crate::shell::Effect;
use crate::{agents, room};

/// Routes a message from the agent at this address. Only the page's own agent can speak for the room.
pub(super) fn route(state: &mut State, address: &str, reply: Reply) {
    if state.agents.find(address).is_none() {
        return;
    }
    let is_home = address == state.agents.browser.address;
    match reply {
        Reply::Welcome(welcome) => route_welcome(state, address, is_home, welcome),
        Reply::Refused(refusal) => route_refusal(state, address, is_home, refusal),
        Reply::Status(status) => agents::receive_status(&mut state.agents, address, status, &mut state.shell),
        Reply::Runs { runs, .. } => state.agents.set_runs(address, runs),
        Reply::Accepted { run, .. } => state.with_races(|races, _| remote::receive_acceptance(races, address, &run)),
        Reply::Event { run, event, .. } => {
            let changes_list = event.kind.is_closing() || matches!(event.kind, EventKind::Paused | EventKind::Resumed);
            state.with_races(|races, _| races.record(Some(address), &run, event));
            if changes_list {
                agents::list_runs(address, &mut state.shell);
            }
        }
        Reply::Checkpoint { run, digest, step } => state.with_races(|races, shell| {
            moves::receive_checkpoint(races, address, run, (digest, step), &mut shell.effects)
        }),
        Reply::Sets { sets } => {
            state.agents.find(address).into_iter().for_each(|agent| state.data.offers.receive(agent, sets.clone()));
            state.retry_failures();
        }
        Reply::Room(view) if is_home => state.room.show(*view),
        Reply::RoomAnswer(answer) if is_home => {
            room::receive_answer(&mut state.room, answer, &state.agents, &mut state.shell)
        }
        _ => {}
    }
}

/// Routes the end of an upload to whoever was waiting for it.
pub(super) fn route_upload(state: &mut State, address: &str, digest: &str, outcome: &Result<(), String>) {
    if address == state.agents.browser.address {
        state.with_room(|room, context, shell| room::finish_upload(room, digest, outcome, context, shell));
    }
    state.with_races(|races, shell| remote::finish_upload(races, address, digest, outcome, &mut shell.effects));
}

fn route_welcome(state: &mut State, address: &str, is_home: bool, welcome: Welcome) {
    if welcome.lists_sets {
        state.shell.effects.push(Effect::Send(address.into(), Request::Sets));
    }
    agents::receive_welcome(&mut state.agents, address, welcome, &mut state.shell);
    state.with_races(|races, shell| remote::reconnect(races, address, &mut shell.effects));
    state.retry_failures();
    if is_home {
        state.shell.notice.take_if(|notice| notice.is_about_connection);
        state.with_room(room::receive_welcome);
    }
    agents::list_runs(address, &mut state.shell);
}

fn route_refusal(state: &mut State, address: &str, is_home: bool, refusal: Refusal) {
    if let Some(run) = refusal.run.clone() {
        return state
            .with_races(|races, shell| remote::receive_refusal(races, address, &run, refusal, &mut shell.effects));
    }
    if state.data.offers.sharing.take_if(|agent| agent == address).is_some() {
        return state.shell.complain(refusal.message);
    }
    let is_the_rooms =
        is_home && state.with_room(|room, context, shell| room::receive_refusal(room, &refusal, context, shell));
    if !is_the_rooms {
        agents::receive_refusal(&mut state.agents, address, refusal);
    }
}
