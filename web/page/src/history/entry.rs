//! What the history's list shows of a race, and how two copies of one race become one.

use derby_protocol::EventKind;
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::repeats::lane_name;
use serde::{Deserialize, Serialize};

/// A race in the history's list. Its events are in another object store, under the same ID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub id: String,
    pub name: String,
    /// When it was stored, in milliseconds since 1970.
    pub time: f64,
    pub lanes: Vec<String>,
    /// The best of its lanes' accuracies.
    pub accuracy: Option<f64>,
    /// The digests of its first and last weights.
    pub weights: Vec<String>,
    /// Whether the user has deleted it. It can still be restored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_deleted: bool,
}

impl Entry {
    pub(crate) fn new(id: String, race: &RaceFile, time: f64) -> Self {
        let accuracy = |lane: &LaneLog| {
            lane.events.iter().rev().find_map(|event| match &event.kind {
                EventKind::Evaluated(at) => Some(at.accuracy()),
                _ => None,
            })
        };
        let last = race.lanes.iter().filter_map(|lane| lane.events.last()?.kind.weights());
        let first = race.spec.as_ref().and_then(|spec| spec["init"].as_str());
        let mut lanes = Vec::<String>::new();
        for run in &race.lanes {
            let name = run.labelled_name();
            if !lanes.iter().any(|known| known == lane_name(&name)) {
                lanes.push(name);
            }
        }
        Self {
            id,
            name: race.name.clone().unwrap_or_default(),
            time,
            lanes,
            accuracy: race.lanes.iter().filter_map(accuracy).reduce(f64::max),
            weights: last.chain(first).map(str::to_owned).collect(),
            is_deleted: false,
        }
    }

    /// Joins a stored race with another copy of it, from an agent or another tab. Of each lane it keeps the copy that
    /// got further, so the history never gets poorer.
    pub(crate) fn merge(&self, stored: RaceFile, other: RaceFile) -> (Self, RaceFile) {
        let reach = |lane: &LaneLog| {
            let record = lane.record();
            (matches!(record.closing, Some(EventKind::Finished(_))), record.losses.len())
        };
        let mut lanes = stored.lanes;
        for (place, lane) in other.lanes.into_iter().enumerate() {
            match lanes.iter_mut().find(|known| known.lane == lane.lane) {
                Some(known) if reach(&lane) > reach(known) => {
                    known.shared |= lane.shared;
                    known.events = lane.events;
                }
                Some(known) => known.shared |= lane.shared,
                None => lanes.insert(place.min(lanes.len()), lane),
            }
        }
        let mut race = RaceFile::new(lanes);
        race.name = Some(self.name.clone());
        race.commands = stored.commands;
        race.certifications = stored.certifications;
        (Self { is_deleted: self.is_deleted, ..Self::new(self.id.clone(), &race, self.time) }, race)
    }
}
