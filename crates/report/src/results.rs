//! A race file, folded into lanes and sorted by the work that they did.

use derby_protocol::comparison::Comparison;
use derby_protocol::race::{self, LaneLog, RaceFile};
use derby_protocol::{EventKind, repeats};

use crate::lane::Lane;
use crate::scaling::{self, Fixed, Scaled};
use crate::{figures, numbers};

pub(crate) struct Results<'a> {
    pub file: &'a RaceFile,
    pub lanes: Vec<Lane>,
    /// The lanes that trained, by their work. The contest with the most lanes comes first.
    pub contests: Vec<Contest>,
    pub scaling: Vec<Scaled>,
}

/// Lanes that trained one spec on the same data.
pub(crate) struct Contest {
    /// Their positions among all lanes, in the order of the comparison's.
    pub lanes: Vec<usize>,
    pub comparison: Comparison,
}

impl Contest {
    /// Returns the lanes' positions in `lanes` and in the comparison, by rank.
    pub(crate) fn by_rank(&self) -> Vec<(usize, usize)> {
        let mut places: Vec<_> = self.lanes.iter().copied().zip(0..).collect();
        places.sort_by_key(|&(_, place): &(_, usize)| self.comparison.lanes[place].rank.unwrap_or(usize::MAX));
        places
    }
}

impl<'a> Results<'a> {
    pub(crate) fn of(file: &'a RaceFile) -> Self {
        let records: Vec<_> = file.lanes.iter().map(LaneLog::record).collect();
        let summaries = race::compare(&file.lanes, &records).lanes;
        let mut lanes: Vec<_> =
            summaries.iter().enumerate().map(|(index, lane)| Lane::new(index, lane, &file.lanes, &records)).collect();
        drop_needless_numbers(&mut lanes);
        let scaling = scaling::find(&lanes);
        // A batch that grew with the devices is no rival of anything, and has its place under scaling.
        let has_grown =
            |lane| scaling.iter().any(|scaled| scaled.lane == lane && scaled.fixed == Fixed::BatchPerDevice);
        let mut groups = Vec::<Vec<usize>>::new();
        for lane in (0..lanes.len()).filter(|&lane| lanes[lane].has_trained() && !has_grown(lane)) {
            match groups.iter_mut().find(|group| lanes[group[0]].work() == lanes[lane].work()) {
                Some(group) => group.push(lane),
                None => groups.push(vec![lane]),
            }
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let contest = |members: Vec<usize>| {
            let runs: Vec<_> = members.iter().flat_map(|&lane| &lanes[lane].runs).copied().collect();
            let named: Vec<_> = runs.iter().map(|&run| (file.lanes[run].lane.as_str(), &records[run])).collect();
            let mut comparison = Comparison::of(&named);
            let lane_of = |run| members.iter().copied().find(|&lane| lanes[lane].runs.contains(&run));
            let places: Vec<_> = comparison.lanes.iter().filter_map(|lane| lane_of(runs[lane.runs[0]])).collect();
            // A lane may have namesakes in other contests.
            comparison.lanes.iter_mut().zip(&places).for_each(|(own, &lane)| own.name = lanes[lane].name().into());
            Contest { lanes: places, comparison }
        };
        let contests = groups.into_iter().map(contest).collect();
        Self { file, lanes, contests, scaling }
    }

    /// Returns what the user calls the race, or else its spec.
    pub(crate) fn name(&self) -> Option<&str> {
        let of_spec = || self.file.spec.as_ref()?["name"].as_str();
        self.file.name.as_deref().or_else(of_spec).map(str::trim).filter(|name| !name.is_empty())
    }

    /// Returns the day of its runs, or the first and the last.
    pub(crate) fn dates(&self) -> Option<String> {
        let times = self.file.lanes.iter().filter_map(|run| {
            run.events.iter().find_map(|event| match &event.kind {
                EventKind::Started(started) => started.hosts.first()?.time,
                EventKind::Progress(progress) => Some(progress.time as u64),
                _ => None,
            })
        });
        let certified = self.file.certifications.iter().map(|certification| certification.date.clone());
        let dates: Vec<_> = times.filter_map(numbers::date).chain(certified).collect();
        let (first, last) = dates.iter().min().zip(dates.iter().max())?;
        Some(if first == last { first.clone() } else { format!("{first} to {last}") })
    }
}

/// Gives an experiment its device's plain name, unless another of that name is in the same table.
fn drop_needless_numbers(lanes: &mut [Lane]) {
    let key = |lane: &Lane| {
        let figure = figures::OF_POINTS.iter().position(|figure| !lane.points(figure).is_empty())?;
        Some((repeats::lane_name(lane.name()).to_owned(), figure))
    };
    let keys: Vec<_> = lanes.iter().map(key).collect();
    for (lane, own) in lanes.iter_mut().zip(&keys) {
        if let Some((name, _)) = own.as_ref().filter(|_| keys.iter().filter(|&other| other == own).count() == 1) {
            lane.series.name.clone_from(name);
        }
    }
}
