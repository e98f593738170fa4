//! The file that keeps a race, and where its lanes stand.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::certification::Certification;
use crate::comparison::Comparison;
use crate::standings::reference;
pub use crate::standings::{Agreement, Standing, standings};
use crate::{Event, EventKind, Record, repeats};

/// This is the value of a race file's `format`.
pub const FORMAT: &str = "digit-derby-race";

/// This is the newest version of the race file that this build reads, and the one that it writes.
pub const VERSION: u32 = 1;

/// A race is its lanes' events. The rest follows from them, and is there for scripts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaceFile {
    pub format: String,
    pub version: u32,
    /// This is what the user calls the race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// This is `sweep`, or the `bench` command that wrote the file. A race has none.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// This is the spec of the ranked lanes. It is `None` if no lane started.
    pub spec: Option<Value>,
    /// These are the shell commands that made its runs, without any link's secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Only `certify` writes these.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub certifications: Vec<Certification>,
    // The page writes the lanes one at a time, and counts on their coming last.
    pub lanes: Vec<LaneLog>,
}

/// Holds one lane of a race file. A lane that was repeated has one of these for each run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaneLog {
    pub lane: String,
    /// The repeats of a lane share the rank of their median.
    pub rank: Option<usize>,
    /// The lane trained while another lane used the same processor.
    #[serde(default)]
    pub shared: bool,
    /// In a sweep, these are the lane's values of the swept fields, by path.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    pub events: Vec<Event>,
}

impl LaneLog {
    /// Returns its name, which ends with its precision unless that is float32.
    #[doc(hidden)]
    pub fn labelled_name(&self) -> String {
        let precision = self.events.iter().find_map(|event| match &event.kind {
            EventKind::Started(started) => Some(started.device.precision()),
            _ => None,
        });
        repeats::labelled(&self.lane, precision.unwrap_or_default())
    }

    /// Makes a lane that has no rank yet.
    pub fn new(lane: impl Into<String>, shared: bool, events: Vec<Event>) -> Self {
        Self { lane: lane.into(), rank: None, shared, settings: Map::new(), events }
    }

    /// Folds the lane's events.
    pub fn record(&self) -> Record {
        self.events.iter().cloned().collect()
    }
}

impl RaceFile {
    /// Ranks the lanes, and keeps their order.
    pub fn new(mut lanes: Vec<LaneLog>) -> Self {
        let records: Vec<_> = lanes.iter().map(LaneLog::record).collect();
        let comparison = compare(&lanes, &records);
        lanes.iter_mut().for_each(|lane| lane.rank = None);
        for lane in comparison.lanes {
            lane.finished.iter().for_each(|&run| lanes[run].rank = lane.rank);
        }
        let records: Vec<_> = records.iter().collect();
        let spec = reference(&records).and_then(|record| record.started.as_ref()?.spec.as_deref().cloned());
        let (commands, certifications) = Default::default();
        Self { format: FORMAT.into(), version: VERSION, name: None, kind: None, spec, lanes, commands, certifications }
    }

    /// Makes one race of several. A run whose name is taken gets the next number, as a repeat does.
    #[doc(hidden)]
    pub fn merge(races: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::new(Vec::new());
        for race in races {
            all.name = all.name.or(race.name);
            add_new(&mut all.commands, race.commands);
            add_new(&mut all.certifications, race.certifications);
            for mut run in race.lanes {
                // The same log twice is one run. Two runs never have the same times.
                if run.events.len() > 1 && all.lanes.iter().any(|known| known.events == run.events) {
                    continue;
                }
                let numbered = (2..).map(|number| repeats::run_name(repeats::lane_name(&run.lane), number));
                let mut names = [run.lane.clone()].into_iter().chain(numbered);
                run.lane = names.find(|name| all.lanes.iter().all(|known| known.lane != *name)).unwrap_or_default();
                all.lanes.push(run);
            }
        }
        Self { name: all.name, commands: all.commands, certifications: all.certifications, ..Self::new(all.lanes) }
    }

    /// Makes the file of a sweep or a benchmark. Its lanes did unequal work, so they keep the ranks that they have.
    #[doc(hidden)]
    pub fn of_kind(kind: &str, spec: Option<Value>, lanes: Vec<LaneLog>) -> Self {
        Self { kind: Some(kind.into()), spec, lanes, ..Self::new(Vec::new()) }
    }

    /// Writes the file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a race has only string keys") + "\n"
    }
}

/// Groups and ranks a file's runs, given the record of each.
#[doc(hidden)]
pub fn compare(runs: &[LaneLog], records: &[Record]) -> Comparison {
    Comparison::of(&runs.iter().map(|run| run.lane.as_str()).zip(records).collect::<Vec<_>>())
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}
