//! What outlasts the page, in the browser's local and session storage. The keys carry the version.

use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::Effect;
use super::agent::{Agent, HOME};
use super::choice;
use super::lane::{Lane, Launch};
use super::offer::Venue;
use super::race::{REPLAYED, Race};

/// Of all lanes. More would not fit, and storing them would freeze the page. The history and the agents have them.
const MOST_STEPS: usize = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Agents,
    Race,
    /// The net in the editor, the lessons and the charts' overlays.
    Work,
    /// This browser's identity.
    Client,
}

impl Slot {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Agents => "derby.v1.agents",
            Self::Race => "derby.v2.race",
            Self::Work => "derby.v2.work",
            Self::Client => "derby.v1.client",
        }
    }

    /// Where an earlier version kept it, in a form that this one reads.
    pub(crate) fn older_key(self) -> Option<&'static str> {
        (self == Self::Race).then_some("derby.v1.race")
    }

    /// Each tab has its own, and a new tab starts from the one that any tab wrote last.
    pub(crate) fn is_per_tab(self) -> bool {
        matches!(self, Self::Race | Self::Work)
    }
}

/// What the storage held when the page loaded.
#[derive(Clone, Default)]
pub(crate) struct Recalled {
    pub agents: Option<String>,
    pub race: Option<String>,
    pub work: Option<String>,
    /// The slots that this very tab wrote, before a reload.
    pub own: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptAgent {
    name: String,
    link: String,
}

impl KeptAgent {
    pub(super) fn remember(agent: &Agent) -> Effect {
        let kept = Self { name: agent.name.clone(), link: agent.link.reveal() };
        Effect::RememberAgent(agent.link.address.clone(), Some(kept))
    }

    pub(crate) fn list(stored: Option<&str>) -> Vec<Self> {
        stored.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// The stored list, with the agent at this address replaced, added or removed.
    pub(crate) fn update(stored: Option<&str>, address: &str, agent: Option<Self>) -> String {
        let mut list = Self::list(stored);
        let is_it = |kept: &Self| kept.clone().into_agent().is_some_and(|known| known.link.address == address);
        let place = list.iter().position(is_it).map_or(list.len()..list.len(), |place| place..place + 1);
        list.splice(place, agent);
        list.sort_by_key(|kept| kept.name != HOME);
        serde_json::to_string(&list).unwrap_or_default()
    }

    pub(super) fn into_agent(self) -> Option<Agent> {
        Some(Agent::new(self.link.parse().ok()?, self.name))
    }
}

#[derive(Serialize, Deserialize)]
struct KeptRace {
    spec: Value,
    lanes: Vec<KeptLane>,
    name: Option<String>,
    /// Its ID in the history, once it is there.
    entry: Option<String>,
    /// The ID that it will have there. Since version 2.
    id: Option<String>,
    /// The tab that wrote it was not closing, so it may still be running the race. Since version 2.
    #[serde(default)]
    is_held: bool,
}

#[derive(Serialize, Deserialize)]
struct KeptLane {
    name: String,
    index: usize,
    run: String,
    venue: Option<Venue>,
    launched: bool,
    shared: bool,
    events: Vec<Event>,
}

/// With the events if they fit, and otherwise without.
pub(crate) fn keep_race(race: Option<&Race>, is_leaving: bool) -> Effect {
    let Some(race) = race else { return Effect::Remember(Slot::Race, vec![String::new()]) };
    let steps: usize = race.lanes.iter().map(|lane| lane.record.losses.len()).sum();
    let kept = |most_steps: usize| {
        let lanes = race.lanes.iter().map(|lane| KeptLane {
            name: lane.name.clone(),
            index: lane.index,
            run: lane.run.clone(),
            venue: lane.venue.clone(),
            launched: !matches!(lane.launch, Launch::Waiting | Launch::Uploading),
            shared: lane.shared,
            events: if steps <= most_steps { lane.events.clone() } else { Vec::new() },
        });
        serde_json::to_string(&KeptRace {
            spec: race.plan.spec().to_value(),
            lanes: lanes.collect(),
            name: Some(race.name.clone()),
            entry: race.is_kept.then(|| race.id()),
            id: Some(race.id()),
            is_held: !is_leaving && !race.has_ended(),
        })
        .unwrap_or_default()
    };
    Effect::Remember(Slot::Race, vec![kept(MOST_STEPS), kept(0)])
}

pub(super) struct RecalledRace {
    /// `None` if all its lanes are elsewhere.
    pub race: Option<Race>,
    /// Another tab may still be running it.
    pub is_held: bool,
    /// The lanes that only that tab can know the end of.
    pub elsewhere: Vec<String>,
}

impl Recalled {
    pub(crate) fn agents(&self) -> Vec<Agent> {
        KeptAgent::list(self.agents.as_deref()).into_iter().filter_map(KeptAgent::into_agent).collect()
    }

    /// Agents' lanes go on once their agents answer. The browser's ended with the page, unless that is still open.
    pub(super) fn race(&self) -> Option<RecalledRace> {
        let kept: KeptRace = serde_json::from_str(self.race.as_ref()?).ok()?;
        let (mut lanes, mut elsewhere) = (Vec::new(), Vec::new());
        for stored in kept.lanes {
            let mut lane = Lane::new(stored.name, stored.index, stored.run, stored.venue);
            stored.events.into_iter().for_each(|event| lane.apply(event));
            (lane.shared, lane.disconnected) = (stored.shared, true);
            if stored.launched && lane.agent().is_some() {
                lane.launch = Launch::Accepted;
            } else if kept.is_held && !lane.has_ended() {
                elsewhere.push(lane.name);
                continue;
            } else {
                lane.close(EventKind::cancelled("This lane ended when the page was closed."));
            }
            lanes.push(lane);
        }
        let mut race = Race::new(REPLAYED, choice::plan_of(&kept.spec)?, lanes);
        race.name = kept.name.unwrap_or(race.name);
        race.is_kept = kept.entry.is_some();
        race.entry = kept.entry.or(kept.id);
        Some(RecalledRace { race: Some(race).filter(|race| !race.lanes.is_empty()), is_held: kept.is_held, elsewhere })
    }
}
