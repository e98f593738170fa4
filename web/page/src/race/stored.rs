//! The race in the browser's local and session storage, from where a reload takes it up again.

use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lane::{Lane, Launch, Leg};
use super::model::{REPLAYED, Race, Restoring};
use super::moving::Move;
use super::overview::Overview;
use super::placement::Placement;
use super::restore;
use super::splice::Splice;
use super::state::RaceState;
use crate::build::draft;
use crate::shell::{Effect, Shell, StorageKey};

/// The most steps to store, of all lanes. More would freeze the page, and IndexedDB and the agents have them.
const MOST_STEPS: usize = 60_000;

#[derive(Serialize, Deserialize)]
struct StoredRace {
    spec: Value,
    lanes: Vec<StoredLane>,
    name: Option<String>,
    /// Its ID in the history, once it is there.
    entry: Option<String>,
    /// Whether the history had yet to confirm that. Since version 3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_being_stored: bool,
    /// The ID that it will have there. Since version 2.
    id: Option<String>,
    /// Whether the tab that wrote it was not closing, and so may still be running the race. Since version 2.
    #[serde(default)]
    is_held: bool,
    /// The revision of `spec`, if the rate was changed during the race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<usize>,
    /// Since version 3. Without it, the browser's lanes have ended with their page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    going: Option<Going>,
}

/// What a race that is not over needs to go on.
#[derive(Serialize, Deserialize)]
struct Going {
    is_paused: bool,
    all_at_once: bool,
    in_room: Option<usize>,
    moving: Option<StoredMove>,
}

#[derive(Serialize, Deserialize)]
struct StoredMove {
    source: String,
    target: StoredLane,
    is_released: bool,
    is_return: bool,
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
    /// This and the rest are there since version 3.
    #[serde(default)]
    starts_paused: bool,
    saved_step: Option<usize>,
    splice: Option<Splice>,
    #[serde(default)]
    earlier: Vec<Leg>,
}

impl StoredLane {
    fn of(lane: &Lane, has_events: bool) -> Self {
        Self {
            name: lane.name.clone(),
            index: lane.index,
            run: lane.run.clone(),
            placement: lane.placement.clone(),
            launched: lane.holds_turn || !matches!(lane.launch, Launch::Waiting | Launch::Uploading),
            shared: lane.shared,
            events: if has_events { lane.events.clone() } else { Vec::new() },
            starts_paused: lane.starts_paused,
            saved_step: lane.saved_step,
            splice: lane.splice,
            earlier: lane.earlier.clone(),
        }
    }

    fn into_lane(self) -> Lane {
        let mut lane = Lane::new(self.name, self.index, self.run, self.placement);
        lane.has_snapshots = lane.engine().is_none() && self.earlier.is_empty();
        lane.rewind(self.events);
        lane.shared = self.shared;
        lane.starts_paused = self.starts_paused;
        lane.saved_step = self.saved_step;
        lane.splice = self.splice;
        lane.earlier = self.earlier;
        lane.disconnected = lane.agent().is_some();
        if self.launched && lane.agent().is_some() && lane.earlier.is_empty() {
            lane.launch = Launch::Accepted;
        } else {
            lane.holds_turn = self.launched;
        }
        lane
    }
}

/// Returns a value that changes whenever the race is worth storing anew.
pub(crate) fn version(races: Overview) -> impl PartialEq + use<> {
    let lanes = races.lanes().map(|lane| (lane.run.clone(), lane.launch == Launch::Waiting, lane.has_ended()));
    let race = races.race.current.as_ref().map(|race| {
        let is_released = race.moving.as_ref().is_some_and(|moving| moving.is_released);
        let states = [race.is_paused, race.restoring.is_some(), is_released, race.is_being_stored];
        (race.name.clone(), race.amendments.revision, states)
    });
    (race, lanes.collect::<Vec<_>>())
}

/// Returns the effect that stores the race: with its events if they fit, and otherwise without.
pub(crate) fn store(race: Option<&Race>, is_leaving: bool) -> Effect {
    let Some(race) = race else { return Effect::StoreText(StorageKey::Race, vec![String::new()]) };
    let steps: usize = race.lanes.iter().map(|lane| lane.record.losses.len()).sum();
    // Only the history has all of a file, so a reload is to read it from there.
    let is_whole = !race.is_stored || race.imported.repeats.is_none() && race.imported.commands.is_empty();
    let going = || Going {
        is_paused: race.restoring.map_or(race.is_paused, |restoring| restoring.is_paused),
        all_at_once: race.all_at_once,
        in_room: race.in_room,
        moving: race.moving.as_ref().map(|moving| StoredMove {
            source: moving.source.clone(),
            target: StoredLane::of(&moving.target, true),
            is_released: moving.is_released,
            is_return: moving.is_return,
        }),
    };
    let json = |most_steps: usize| {
        // The short lanes of a long race are kept too, while the history lacks them.
        let is_short = |lane: &Lane| !race.is_stored && lane.record.losses.len() < most_steps / race.lanes.len();
        let lanes =
            race.lanes.iter().map(|lane| StoredLane::of(lane, is_whole && (steps <= most_steps || is_short(lane))));
        serde_json::to_string(&StoredRace {
            spec: race.plan.spec().to_value(),
            lanes: lanes.collect(),
            name: Some(race.name.clone()),
            entry: race.is_stored.then(|| race.id()),
            is_being_stored: race.is_stored && race.is_being_stored,
            id: Some(race.id()),
            is_held: !is_leaving && !race.has_ended(),
            revision: Some(race.amendments.revision).filter(|&revision| revision > 0),
            going: (!race.has_ended() && !race.stopping).then(going),
        })
        .unwrap_or_default()
    };
    Effect::StoreText(StorageKey::Race, vec![json(MOST_STEPS), json(0)])
}

pub(crate) struct RestoredRace {
    pub race: Race,
    /// Whether another tab may still be running it.
    pub is_held: bool,
    /// Whether it is paused, or `None` if its lanes in the browser cannot go on.
    is_paused: Option<bool>,
}

impl RestoredRace {
    pub(crate) fn read(json: &str) -> Option<Self> {
        let stored: StoredRace = serde_json::from_str(json).ok()?;
        let lanes = stored.lanes.into_iter().map(StoredLane::into_lane).collect();
        let mut race = Race::new(REPLAYED, draft::plan_of(&stored.spec)?, lanes);
        race.name = stored.name.unwrap_or(race.name);
        race.amendments.revision = stored.revision.unwrap_or_default();
        race.rate_lock = stored.is_held.then_some(Race::STARTED_ELSEWHERE);
        // A second copy is merged with the first, so a race that may have been lost is stored again.
        let can_store_again = stored.is_being_stored && race.lanes.iter().any(|lane| !lane.record.losses.is_empty());
        race.is_stored = stored.entry.is_some() && !can_store_again;
        race.entry = stored.entry.or(stored.id);
        let is_paused = stored.going.as_ref().map(|going| going.is_paused);
        if let Some(Going { all_at_once, in_room, moving, .. }) = stored.going {
            race.all_at_once = all_at_once;
            race.in_room = in_room;
            race.moving = moving.map(|StoredMove { source, target, is_released, is_return }| Move {
                source,
                target: target.into_lane(),
                is_released,
                is_return,
            });
        }
        Some(Self { race, is_held: stored.is_held, is_paused })
    }

    /// Returns the race as this page is to have it, or `None` if all its lanes are another tab's.
    ///
    /// Agents' lanes go on in any case. Those that need a page go on if the race `is_wanted`, once it is known that
    /// no other tab has them.
    pub(crate) fn open(
        self,
        is_wanted: bool,
        is_own_tab: bool,
        races: &mut RaceState,
        shell: &mut Shell,
    ) -> Option<Race> {
        let Self { mut race, is_held, is_paused } = self;
        match is_paused.filter(|_| is_wanted || is_own_tab) {
            _ if race.carried_lanes().next().is_none() => race.moving = None,
            Some(is_paused) => {
                races.fresh_id();
                race.number = races.count;
                race.restoring = Some(Restoring { is_paused, is_own_tab });
                race.download = Some(0.0);
                race.awaits_agents = true;
                shell.effects.push(restore::request(&race, is_held));
            }
            None if is_held => restore::drop_carried_lanes(&mut race, shell),
            None => {
                race.moving = None;
                for lane in &mut race.lanes {
                    lane.saved_step = None;
                    let goes_on = lane.agent().is_some() && lane.holds_turn && !lane.events.is_empty();
                    if lane.launch == Launch::Waiting && !goes_on {
                        lane.close(EventKind::cancelled("This lane ended when the page was closed."));
                    }
                }
            }
        }
        Some(race).filter(|race| !race.lanes.is_empty())
    }
}
