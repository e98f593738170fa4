//! The runs that agents have stored, opened as a race.

use derby_protocol::Device;

use super::action::Effect;
use super::agent::Contact;
use super::choice;
use super::lane::{Lane, Launch};
use super::offer::Venue;
use super::race::{REPLAYED, Race};
use super::state::State;

impl State {
    /// Replaces the race with a stored run and, unless it is to be `alone`, the others of its race that any agent lists.
    pub(super) fn open_run(&mut self, address: &str, run: &str, alone: bool, effects: &mut Vec<Effect>) -> Option<()> {
        let chosen = self.hardware.agent_mut(address)?.runs.iter().find(|summary| summary.run == run)?.clone();
        let (offers, mut lanes) = (self.offers(), Vec::<Lane>::new());
        for agent in self.hardware.agents.iter().filter(|agent| agent.contact == Contact::Connected) {
            for summary in
                agent.runs.iter().filter(|other| other.spec == chosen.spec && race_of(&other.run) == race_of(run))
            {
                let name = agent.lane_name(&summary.device);
                let is_chosen = summary.run == run && agent.link.address == address;
                let is_rival = !alone && (summary.device != chosen.device || agent.link.address != address);
                if is_chosen || is_rival && lanes.iter().all(|lane| lane.name != name) {
                    let index =
                        offers.iter().position(|offer| offer.lane == name).unwrap_or(offers.len() + lanes.len());
                    let offered = agent.devices().iter().find(|device| device.id == summary.device).cloned();
                    let venue = Venue::on(agent, offered.unwrap_or_else(|| Device::new(&summary.device, "", "")));
                    lanes.push(Lane {
                        launch: Launch::Accepted,
                        ..Lane::new(name, index, summary.run.clone(), Some(venue))
                    });
                }
            }
        }
        lanes.sort_by_key(|lane| lane.index);
        let mut race = Race::new(REPLAYED, choice::plan_of(&chosen.spec)?, lanes);
        self.end_sweep();
        self.put_race_away(effects);
        // Only the page's own IDs tell a race, with their session, race and lane. Others may share a start by chance.
        let is_same_race = |id: &str| id == run || id.matches('-').count() == 2 && race_of(id) == race_of(run);
        if let Some(entry) = self.history.entries.iter().find(|entry| is_same_race(&entry.id) && !entry.is_deleted) {
            race.name.clone_from(&entry.name);
            race.entry = Some(entry.id.clone());
        }
        race.lanes.iter().filter(|_| !alone).for_each(|lane| race.set_off(lane, effects));
        self.race = Some(race);
        effects.push(Effect::Reveal("race"));
        Some(())
    }
}

/// The runs of one race differ only after the last `-`.
fn race_of(run: &str) -> &str {
    run.rsplit_once('-').map_or(run, |(race, _)| race)
}
