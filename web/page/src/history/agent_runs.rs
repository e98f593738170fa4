//! Opens the runs that agents have stored, as a race.

use derby_protocol::Device;

use super::state::HistoryState;
use crate::agents::Connection;
use crate::build::draft;
use crate::race::{Lane, Launch, Overview, Placement, REPLAYED, Race, Scheduler};
use crate::shell::{Effect, Shell};

/// Replaces the race on the page with a stored run and the others of its race; or with `again`, runs that one anew.
pub(super) fn open(
    history: &HistoryState,
    address: &str,
    run: &str,
    again: bool,
    races: &mut Scheduler,
    shell: &mut Shell,
) {
    if races.overview().is_racing() {
        return;
    }
    let Some(mut race) = gather(races.overview(), address, run, again) else { return };
    races.race.begin_series();
    races.put_race_away(shell);
    // Only the page's own IDs tell a race, with their session, race and lane. Others may share a start by chance.
    let is_same_race = |id: &str| id == run || id.matches('-').count() == 2 && race_of(id) == race_of(run);
    if let Some(entry) = history.entries.iter().find(|entry| is_same_race(&entry.id) && !entry.is_deleted) {
        race.name.clone_from(&entry.name);
        race.entry = Some(entry.id.clone());
    }
    if !again {
        race.rate_lock = Some(Race::STARTED_ELSEWHERE);
        race.lanes.iter().for_each(|lane| race.set_off(lane, &mut shell.effects));
    }
    races.race.current = Some(race);
    shell.effects.push(Effect::ScrollTo("race"));
    if again {
        races.run_again(run, &mut shell.effects);
    }
}

/// Makes a race of a stored run and, unless it is to be `alone`, the others of its race that any agent lists.
fn gather(races: Overview, address: &str, run: &str, alone: bool) -> Option<Race> {
    let chosen = races.agents.find(address)?.runs.iter().find(|summary| summary.run == run)?;
    let offers = races.offers();
    let mut lanes = Vec::<Lane>::new();
    for agent in races.agents.known.iter().filter(|agent| agent.connection == Connection::Connected) {
        for summary in
            agent.runs.iter().filter(|other| other.spec == chosen.spec && race_of(&other.run) == race_of(run))
        {
            let name = agent.lane_name(&summary.device);
            let is_chosen = summary.run == run && agent.link.address == address;
            let is_rival = !alone && (summary.device != chosen.device || agent.link.address != address);
            if is_chosen || is_rival && lanes.iter().all(|lane| lane.name != name) {
                let index = offers.iter().position(|offer| offer.lane == name).unwrap_or(offers.len() + lanes.len());
                let offered = Device::select(agent.devices(), &summary.device).ok();
                let placement = Placement::on(agent, offered.unwrap_or_else(|| Device::new(&summary.device, "", "")));
                lanes.push(Lane {
                    launch: Launch::Accepted,
                    ..Lane::new(name, index, summary.run.clone(), Some(placement))
                });
            }
        }
    }
    lanes.sort_by_key(|lane| lane.index);
    Some(Race::new(REPLAYED, draft::plan_of(&chosen.spec)?, lanes))
}

/// Returns the part of a run's ID that the runs of one race share, which is all up to the last `-`.
fn race_of(run: &str) -> &str {
    run.rsplit_once('-').map_or(run, |(race, _)| race)
}
