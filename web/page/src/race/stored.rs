//! The race in the browser's local and session storage, from where a reload takes it up again.

use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lane::{Lane, Launch};
use super::model::{REPLAYED, Race};
use super::overview::Overview;
use super::placement::Placement;
use crate::build::draft;
use crate::shell::{Effect, StorageKey};

/// The most steps to store, of all lanes. More would freeze the page, and the history and the agents have them.
const MOST_STEPS: usize = 60_000;

#[derive(Serialize, Deserialize)]
struct StoredRace {
    spec: Value,
    lanes: Vec<StoredLane>,
    name: Option<String>,
    /// Its ID in the history, once it is there.
    entry: Option<String>,
    /// The ID that it will have there. Since version 2.
    id: Option<String>,
    /// Whether the tab that wrote it was not closing, and so may still be running the race. Since version 2.
    #[serde(default)]
    is_held: bool,
    /// The revision of `spec`, if the rate was changed during the race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct StoredLane {
    name: String,
    index: usize,
    run: String,
    #[serde(rename = "venue")]
    placement: Option<Placement>,
    launched: bool,
    shared: bool,
    events: Vec<Event>,
}

/// Returns a value that changes whenever the race is worth storing anew.
pub(crate) fn version(races: Overview) -> impl PartialEq + use<> {
    let lanes = races.lanes().map(|lane| (lane.run.clone(), lane.launch == Launch::Waiting, lane.has_ended()));
    (races.race.current.as_ref().map(|race| (race.name.clone(), race.amendments.revision)), lanes.collect::<Vec<_>>())
}

/// Returns the effect that stores the race: with its events if they fit, and otherwise without.
pub(crate) fn store(race: Option<&Race>, is_leaving: bool) -> Effect {
    let Some(race) = race else { return Effect::StoreText(StorageKey::Race, vec![String::new()]) };
    let steps: usize = race.lanes.iter().map(|lane| lane.record.losses.len()).sum();
    // Only the history has all of a file, so a reload is to read it from there.
    let is_whole = !race.is_stored || race.imported.repeats.is_none() && race.imported.commands.is_empty();
    let json = |most_steps: usize| {
        let lanes = race.lanes.iter().map(|lane| StoredLane {
            name: lane.name.clone(),
            index: lane.index,
            run: lane.run.clone(),
            placement: lane.placement.clone(),
            launched: !matches!(lane.launch, Launch::Waiting | Launch::Uploading),
            shared: lane.shared,
            events: if is_whole && steps <= most_steps { lane.events.clone() } else { Vec::new() },
        });
        serde_json::to_string(&StoredRace {
            spec: race.plan.spec().to_value(),
            lanes: lanes.collect(),
            name: Some(race.name.clone()),
            entry: race.is_stored.then(|| race.id()),
            id: Some(race.id()),
            is_held: !is_leaving && !race.has_ended(),
            revision: Some(race.amendments.revision).filter(|&revision| revision > 0),
        })
        .unwrap_or_default()
    };
    Effect::StoreText(StorageKey::Race, vec![json(MOST_STEPS), json(0)])
}

pub(crate) struct RestoredRace {
    /// The race, or `None` if all its lanes are elsewhere.
    pub race: Option<Race>,
    /// Whether another tab may still be running it.
    pub is_held: bool,
    /// The lanes that only that tab can know the end of.
    pub elsewhere: Vec<String>,
}

impl RestoredRace {
    /// Reads a stored race. Agents' lanes go on, and the browser's have ended with their page, unless that is open.
    pub(crate) fn read(json: &str) -> Option<Self> {
        let stored: StoredRace = serde_json::from_str(json).ok()?;
        let mut lanes = Vec::new();
        let mut elsewhere = Vec::new();
        for stored_lane in stored.lanes {
            let mut lane = Lane::new(stored_lane.name, stored_lane.index, stored_lane.run, stored_lane.placement);
            lane.has_snapshots = lane.engine().is_none();
            stored_lane.events.into_iter().for_each(|event| lane.apply(event));
            lane.shared = stored_lane.shared;
            lane.disconnected = true;
            if stored_lane.launched && lane.agent().is_some() {
                lane.launch = Launch::Accepted;
            } else if stored.is_held && !lane.has_ended() {
                elsewhere.push(lane.name);
                continue;
            } else {
                lane.close(EventKind::cancelled("This lane ended when the page was closed."));
            }
            lanes.push(lane);
        }
        let mut race = Race::new(REPLAYED, draft::plan_of(&stored.spec)?, lanes);
        race.name = stored.name.unwrap_or(race.name);
        race.amendments.revision = stored.revision.unwrap_or_default();
        race.rate_lock = stored.is_held.then_some(Race::STARTED_ELSEWHERE);
        race.is_stored = stored.entry.is_some();
        race.entry = stored.entry.or(stored.id);
        Some(Self { race: Some(race).filter(|race| !race.lanes.is_empty()), is_held: stored.is_held, elsewhere })
    }
}
