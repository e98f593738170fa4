//! What outlasts the page, in the browser's local storage: the agents, and the latest race. The keys carry the version.

use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::Effect;
use super::agent::Agent;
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
    /// This browser's identity.
    Client,
}

impl Slot {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Agents => "derby.v1.agents",
            Self::Race => "derby.v1.race",
            Self::Client => "derby.v1.client",
        }
    }
}

#[derive(Default)]
pub(crate) struct Recalled {
    pub agents: Option<String>,
    pub race: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct KeptAgent {
    name: String,
    link: String,
}

#[derive(Serialize, Deserialize)]
struct KeptRace {
    spec: Value,
    lanes: Vec<KeptLane>,
    name: Option<String>,
    /// Its ID in the history, once it is there.
    entry: Option<String>,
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

pub(crate) fn keep_agents(agents: &[Agent]) -> Effect {
    let kept: Vec<_> =
        agents.iter().map(|agent| KeptAgent { name: agent.name.clone(), link: agent.link.reveal() }).collect();
    Effect::Remember(Slot::Agents, serde_json::to_string(&kept).into_iter().collect())
}

/// With the events if they fit, and otherwise without.
pub(crate) fn keep_race(race: Option<&Race>) -> Effect {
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
        })
        .unwrap_or_default()
    };
    Effect::Remember(Slot::Race, vec![kept(MOST_STEPS), kept(0)])
}

impl Recalled {
    pub(crate) fn agents(&self) -> Vec<Agent> {
        let kept: Vec<KeptAgent> =
            self.agents.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        kept.into_iter().filter_map(|agent| Some(Agent::new(agent.link.parse().ok()?, agent.name))).collect()
    }

    /// Agents' lanes go on once their agents answer. The browser's ended with the page.
    pub(crate) fn race(&self) -> Option<Race> {
        let kept: KeptRace = serde_json::from_str(self.race.as_ref()?).ok()?;
        let lanes = kept.lanes.into_iter().map(|kept| {
            let mut lane = Lane::new(kept.name, kept.index, kept.run, kept.venue);
            kept.events.into_iter().for_each(|event| lane.apply(event));
            (lane.shared, lane.disconnected) = (kept.shared, true);
            if kept.launched && lane.agent().is_some() {
                lane.launch = Launch::Accepted;
            } else {
                lane.close(EventKind::cancelled("This lane ended when the page was closed."));
            }
            lane
        });
        let mut race = Race::new(REPLAYED, choice::plan_of(&kept.spec)?, lanes.collect());
        (race.name, race.is_kept, race.entry) = (kept.name.unwrap_or(race.name), kept.entry.is_some(), kept.entry);
        Some(race)
    }
}
