//! What a race file holds beyond the lanes that the page shows: their repeats, and what only a report needs.

use derby_protocol::certification::Certification;
use derby_protocol::comparison::Comparison;
use derby_protocol::race::{self, LaneLog, RaceFile};
use derby_protocol::{EventKind, Record, Spread};

#[derive(Default)]
pub(crate) struct Imported {
    pub commands: Vec<String>,
    pub certifications: Vec<Certification>,
    pub repeats: Option<Repeats>,
}

/// All runs of a race in which some lane was repeated. The page draws the one with the median time for each lane.
pub(crate) struct Repeats {
    pub runs: Vec<LaneLog>,
    pub records: Vec<Record>,
    /// Its lanes are in the order of the page's.
    pub comparison: Comparison,
}

impl Imported {
    /// Takes these things out of a file, and leaves it one run for each lane.
    pub(crate) fn take_from(file: &mut RaceFile) -> Self {
        // A long race is slow to fold, and the first events tell which runs belong together.
        let start = |run: &LaneLog| {
            run.events.iter().find(|event| matches!(event.kind, EventKind::Started(_))).cloned().into_iter().collect()
        };
        let has_repeats = race::compare(&file.lanes, &file.lanes.iter().map(start).collect::<Vec<_>>()).has_repeats();
        let repeats = has_repeats.then(|| {
            let runs = std::mem::take(&mut file.lanes);
            let records: Vec<_> = runs.iter().map(LaneLog::record).collect();
            let comparison = race::compare(&runs, &records);
            for lane in &comparison.lanes {
                let shared = lane.runs.iter().any(|&run| runs[run].shared);
                file.lanes.push(LaneLog::new(&lane.name, shared, runs[lane.typical].events.clone()));
            }
            Repeats { runs, records, comparison }
        });
        file.lanes.iter_mut().for_each(|log| log.lane = log.labelled_name());
        Self {
            commands: std::mem::take(&mut file.commands),
            certifications: std::mem::take(&mut file.certifications),
            repeats,
        }
    }
}

impl Repeats {
    /// Sums a figure up over a lane's finished runs.
    pub(crate) fn spread(&self, lane: usize, figure: impl Fn(&Record) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.comparison.lanes[lane].finished.iter().filter_map(|&run| figure(&self.records[run])))
    }

    /// Says how many runs a lane's figures stand for.
    pub(crate) fn in_words(&self, lane: usize) -> String {
        let lane = &self.comparison.lanes[lane];
        format!(
            "{} of its {} runs finished. The figures are their medians and ranges.",
            lane.finished.len(),
            lane.runs.len()
        )
    }
}
