//! Who won a race, whether its lanes agree, and the file that keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Event, EventKind, Record};

/// This is the value of a race file's `format`.
pub const FORMAT: &str = "digit-derby-race";

/// This is the newest version of the race file that this build reads, and the one that it writes.
pub const VERSION: u32 = 1;

/// Says where one lane stands in its race.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// The rank counts from 1, by training plus evaluation time, among the lanes that finished the race's work awake.
    pub rank: Option<usize>,
    pub agreement: Agreement,
}

/// Says whether a lane's first losses match those of the other lanes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Agreement {
    /// There is nothing to compare yet.
    Unknown,
    Agrees,
    /// The first losses of the listed lanes are not this one's.
    Differs(Vec<usize>),
    OtherSpecOrData,
}

impl Agreement {
    /// Returns a few words for a table's cell. `name` gives a lane's name.
    pub fn in_words<'a>(&self, name: impl Fn(usize) -> &'a str) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Agrees => Some("agree".into()),
            Self::Differs(lanes) => {
                Some(format!("differ from {}", lanes.iter().map(|&lane| name(lane)).collect::<Vec<_>>().join(", ")))
            }
            Self::OtherSpecOrData => Some("other spec or data: not ranked".into()),
        }
    }
}

/// Returns the run whose digests most lanes share, and on a tie the first. Its work is the race's.
fn reference<'a>(lanes: &[&'a Record]) -> Option<&'a Record> {
    let sharing = |lane: &&Record| lanes.iter().filter(|other| lane.same_digests(other) == Some(true)).count();
    lanes.iter().copied().rev().max_by_key(sharing)
}

/// Ranks and compares the lanes, and returns a standing for each, in their order.
pub fn standings(lanes: &[&Record]) -> Vec<Standing> {
    let reference = reference(lanes);
    let is_stray = |lane: usize| reference.and_then(|reference| lanes[lane].same_digests(reference)) == Some(false);
    let counts = |&lane: &usize| {
        matches!(lanes[lane].closing, Some(EventKind::Finished(_))) && !lanes[lane].slept && !is_stray(lane)
    };
    let mut ranked: Vec<_> = (0..lanes.len()).filter(counts).collect();
    ranked.sort_by(|&a, &b| lanes[a].seconds().total_cmp(&lanes[b].seconds()));
    let standing = |lane: usize| {
        let others = (0..lanes.len()).filter(|&other| other != lane && !is_stray(other));
        let verdicts: Vec<_> =
            others.filter_map(|other| Some((other, lanes[lane].losses_agree(lanes[other])?))).collect();
        let differing: Vec<_> = verdicts.iter().filter(|(_, agrees)| !agrees).map(|&(other, _)| other).collect();
        let agreement = match () {
            () if is_stray(lane) => Agreement::OtherSpecOrData,
            () if verdicts.is_empty() => Agreement::Unknown,
            () if differing.is_empty() => Agreement::Agrees,
            () => Agreement::Differs(differing),
        };
        Standing { rank: ranked.iter().position(|&ranked| ranked == lane).map(|place| place + 1), agreement }
    };
    (0..lanes.len()).map(standing).collect()
}

/// A race is its lanes' events. The rest follows from them, and is there for scripts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaceFile {
    pub format: String,
    pub version: u32,
    /// This is what the user calls the race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// This is the spec of the ranked lanes. It is `None` if no lane started.
    pub spec: Option<Value>,
    pub lanes: Vec<LaneLog>,
}

/// Holds one lane of a race file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaneLog {
    pub lane: String,
    pub rank: Option<usize>,
    /// The lane trained while another lane used the same processor.
    #[serde(default)]
    pub shared: bool,
    pub events: Vec<Event>,
}

impl LaneLog {
    /// Makes a lane that has no rank yet.
    pub fn new(lane: impl Into<String>, shared: bool, events: Vec<Event>) -> Self {
        Self { lane: lane.into(), rank: None, shared, events }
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
        let records: Vec<_> = records.iter().collect();
        for (lane, standing) in lanes.iter_mut().zip(standings(&records)) {
            lane.rank = standing.rank;
        }
        let spec = reference(&records).and_then(|record| record.started.as_ref()?.spec.as_deref().cloned());
        Self { format: FORMAT.into(), version: VERSION, name: None, spec, lanes }
    }

    /// Writes the file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a race has only string keys") + "\n"
    }
}
