//! Whether a race's runs agree, and their order by time.

use crate::{Precision, Record};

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
    /// It agrees, but was held only to the looser tolerance of this precision: its own, or that of all the others.
    #[doc(hidden)]
    AgreesLoosely(Precision),
}

impl Agreement {
    /// Returns a few words for a table's cell. `name` gives a lane's name.
    pub fn in_words<'a>(&self, name: impl Fn(usize) -> &'a str) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Agrees => Some("agree".into()),
            Self::AgreesLoosely(precision) => Some(format!("agree at {precision}'s tolerance")),
            Self::Differs(lanes) => {
                Some(format!("differ from {}", lanes.iter().map(|&lane| name(lane)).collect::<Vec<_>>().join(", ")))
            }
            Self::OtherSpecOrData => Some("other spec or data: not ranked".into()),
        }
    }
}

/// Returns the run whose digests most lanes share, and on a tie the first. Its work is the race's.
pub(crate) fn reference<'a>(lanes: &[&'a Record]) -> Option<&'a Record> {
    let sharing = |lane: &&Record| lanes.iter().filter(|other| lane.same_digests(other) == Some(true)).count();
    lanes.iter().copied().rev().max_by_key(sharing)
}

/// Ranks and compares the lanes, and returns a standing for each, in their order.
pub fn standings(lanes: &[&Record]) -> Vec<Standing> {
    let reference = reference(lanes);
    let is_stray = |lane: usize| reference.and_then(|reference| lanes[lane].same_digests(reference)) == Some(false);
    let counts = |&lane: &usize| lanes[lane].has_finished_awake() && !is_stray(lane);
    let mut ranked: Vec<_> = (0..lanes.len()).filter(counts).collect();
    ranked.sort_by(|&a, &b| lanes[a].seconds().total_cmp(&lanes[b].seconds()));
    let standing = |lane: usize| {
        let others = (0..lanes.len()).filter(|&other| other != lane && !is_stray(other));
        let verdicts: Vec<_> =
            others.filter_map(|other| Some((other, lanes[lane].losses_agree(lanes[other])?))).collect();
        let differing: Vec<_> = verdicts.iter().filter(|(_, agrees)| !agrees).map(|&(other, _)| other).collect();
        let finest = verdicts.iter().map(|&(other, _)| lanes[other].precision()).min().unwrap_or_default();
        let judged_at = finest.max(lanes[lane].precision());
        let agreement = match () {
            () if is_stray(lane) => Agreement::OtherSpecOrData,
            () if verdicts.is_empty() => Agreement::Unknown,
            () if differing.is_empty() && judged_at.is_exact() => Agreement::Agrees,
            () if differing.is_empty() => Agreement::AgreesLoosely(judged_at),
            () => Agreement::Differs(differing),
        };
        Standing { rank: ranked.iter().position(|&ranked| ranked == lane).map(|place| place + 1), agreement }
    };
    (0..lanes.len()).map(standing).collect()
}
