//! Keeps the lanes on agents in step with those agents' answers and connections.

use derby_protocol::EventKind;
use derby_protocol::wire::{Control, Reason, Refusal};

use super::lane::{Lane, Launch};
use super::model::Race;
use super::moves;
use super::scheduler::Scheduler;
use crate::build::draft;
use crate::shell::Effect;

/// Takes up an agent's lanes where they left off, after its welcome.
pub(crate) fn reconnect(races: &mut Scheduler, address: &str, effects: &mut Vec<Effect>) {
    for race in races.races_mut() {
        for lane in open_lanes(race, address) {
            lane.disconnected = false;
            // An amendment may have been lost on the way.
            lane.own.sent = 0;
            lane.checkpoint_requests = 0;
        }
        for lane in race.runs().filter(|lane| lane.agent() == Some(address) && lane.is_at_work()) {
            race.set_off(lane, effects);
        }
    }
}

/// Marks the lanes of the agents that the present action has lost.
pub(crate) fn disconnect_lost(races: &mut Scheduler) {
    for address in races.agents.take_lost() {
        for race in races.races_mut() {
            open_lanes(race, &address).for_each(|lane| lane.disconnected = true);
        }
        races.abandon_stopping_lanes();
    }
}

/// Notes that an agent has stored a run, which therefore need not be submitted again.
pub(crate) fn receive_acceptance(races: &mut Scheduler, address: &str, run: &str) {
    if let Some(lane) = races.lane_mut(Some(address), run) {
        lane.launch = Launch::Accepted;
    }
}

/// Fails the lane of a run that an agent has refused, unless all that the agent lacks is a blob, or it has refused only
/// an amendment or a checkpoint.
pub(crate) fn receive_refusal(
    races: &mut Scheduler,
    address: &str,
    run: &str,
    refusal: Refusal,
    effects: &mut Vec<Effect>,
) {
    if refusal.reason == Reason::MissingBlob {
        return supply_blob(races, address, run, refusal.digest, effects);
    }
    if let Some(lane) = races.lane_mut(Some(address), run) {
        // The answer can come after its move was called off.
        let is_about_checkpoint = lane.checkpoint_requests > 0 && refusal.reason != Reason::UnknownRun;
        lane.checkpoint_requests -= usize::from(is_about_checkpoint);
        if let Some(moving) = moves::waiting_for(races, run) {
            return moving.target.close(EventKind::failed(refusal.message));
        }
        let mut moves = races.race.current.iter().flat_map(|race| &race.moving);
        if is_about_checkpoint || moves.any(|moving| moving.source == run) {
            return;
        }
    }
    if let Some(lane) = races.lane_mut(Some(address), run).filter(|lane| lane.own.sent > lane.own.revision()) {
        match refusal.reason {
            Reason::Version => return lane.own.is_refused = true,
            Reason::Forbidden => {
                return races.race.current.iter_mut().for_each(|race| race.rate_lock = Some(Race::STARTED_ELSEWHERE));
            }
            _ => {}
        }
    }
    // The requests that followed a submission which lacked a blob are refused too.
    if let Some(lane) = races.lane_mut(Some(address), run).filter(|lane| lane.launch != Launch::Uploading) {
        lane.close(EventKind::failed(refusal.message));
    }
}

/// Sends an agent a blob, if it is the run's checkpoint or one that the race's spec names.
fn supply_blob(races: &mut Scheduler, address: &str, run: &str, digest: Option<String>, effects: &mut Vec<Effect>) {
    let Some(digest) = digest else { return };
    let is_named = races.race.spec().is_some_and(|spec| spec.blobs().any(|named| named == digest));
    let is_ours = |lane: &&mut Lane| is_named || lane.checkpoint.as_ref() == Some(&digest);
    let Some(lane) = races.lane_mut(Some(address), run).filter(is_ours) else { return };
    lane.launch = Launch::Uploading;
    races.agents.begin_upload(address, digest, effects);
}

/// Submits the lanes that waited for a blob again. After a lost connection, the next welcome does that.
pub(crate) fn finish_upload(
    races: &mut Scheduler,
    address: &str,
    digest: &str,
    outcome: &Result<(), String>,
    effects: &mut Vec<Effect>,
) {
    races.agents.end_upload(address);
    let Some(race) = &mut races.race.current else { return };
    let is_named = race.plan.spec().blobs().any(|named| named == digest);
    let blob = if is_named { draft::blob_in_words(race.plan.spec(), digest) } else { "the checkpoint".into() };
    let mut supplied = Vec::new();
    for lane in open_lanes(race, address).filter(|lane| lane.launch == Launch::Uploading && lane.is_live()) {
        lane.launch = Launch::Sent;
        match outcome {
            Ok(()) => supplied.push(lane.run.clone()),
            Err(problem) => lane.close(EventKind::failed(format!("The agent did not get {blob}: {problem}."))),
        }
    }
    for lane in race.runs().filter(|lane| supplied.contains(&lane.run)) {
        race.set_off(lane, effects);
        effects.extend(lane.owes_step.then(|| lane.control(Control::Step)));
    }
}

fn open_lanes<'a>(race: &'a mut Race, agent: &'a str) -> impl Iterator<Item = &'a mut Lane> {
    race.runs_mut().filter(move |lane| lane.agent() == Some(agent) && !lane.has_ended())
}
