//! A race's lanes with their repeats taken together, and its verdict.

use crate::standings::{Agreement, standings};
use crate::{Precision, Record, Spread, repeats};

/// Sums up the runs of one lane.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneSummary {
    pub name: String,
    /// These are the positions of all its runs.
    pub runs: Vec<usize>,
    /// These are the positions of those that finished awake. Only they count for its figures.
    pub finished: Vec<usize>,
    /// This is the position of the run that stands for it: the one with the median time, or else the first.
    pub typical: usize,
    /// This is the race clock of the finished runs. An experiment has none.
    pub seconds: Option<Spread>,
    /// The rank counts from 1, by the median time, among the lanes that did the race's work.
    pub rank: Option<usize>,
    /// Its positions are those of lanes, and not of runs.
    pub agreement: Agreement,
    pub precision: Precision,
}

/// Says who won. Its numbers are positions of lanes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Fewer than two lanes have a rank.
    NoContest,
    /// One lane is faster than every other beyond the noise.
    Winner { lane: usize, runner_up: usize },
    /// These lanes, in their ranks' order, are within the noise of the first.
    TooClose(Vec<usize>),
}

/// Holds a race's lanes, in the order of their first runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub lanes: Vec<LaneSummary>,
}

impl Comparison {
    /// Groups runs, each with its name, into lanes, and ranks those.
    pub fn of(runs: &[(&str, &Record)]) -> Self {
        let records: Vec<_> = runs.iter().map(|&(_, record)| record).collect();
        let groups = repeats::group(runs);
        let standings = standings(&records);
        let mut lane_of = vec![0; runs.len()];
        for (lane, (_, runs)) in groups.iter().enumerate() {
            runs.iter().for_each(|&run| lane_of[run] = lane);
        }
        let summary = |(name, runs): (String, Vec<usize>)| {
            let mut finished: Vec<_> = runs.iter().copied().filter(|&run| records[run].has_finished_awake()).collect();
            finished.sort_by(|&a, &b| records[a].seconds().total_cmp(&records[b].seconds()));
            let trained = finished.iter().map(|&run| records[run]).filter(|record| record.measurements.is_empty());
            let started = runs.iter().find(|&&run| records[run].started.is_some());
            let precision = started.map(|&run| records[run].precision()).unwrap_or_default();
            LaneSummary {
                typical: *finished.get(finished.len().saturating_sub(1) / 2).or(started).unwrap_or(&runs[0]),
                seconds: Spread::of(trained.map(Record::seconds)),
                rank: None,
                precision,
                agreement: combined(runs.iter().map(|&run| &standings[run].agreement), &lane_of),
                // A lane that is named after its log's file would hide its precision.
                name: repeats::labelled(&name, precision),
                runs,
                finished,
            }
        };
        let mut lanes: Vec<_> = groups.into_iter().map(summary).collect();
        let mut ranked: Vec<_> = lanes
            .iter_mut()
            .filter(|lane| lane.agreement != Agreement::OtherSpecOrData)
            .filter_map(|lane| Some((lane.seconds?.median, lane)))
            .collect();
        ranked.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        ranked.into_iter().zip(1..).for_each(|((_, lane), rank)| lane.rank = Some(rank));
        Self { lanes }
    }

    /// Tells whether any lane has several runs.
    pub fn has_repeats(&self) -> bool {
        self.lanes.iter().any(|lane| lane.runs.len() > 1)
    }

    /// Returns the lanes by rank, and then those that have none.
    pub fn by_rank(&self) -> Vec<&LaneSummary> {
        let mut lanes: Vec<_> = self.lanes.iter().collect();
        lanes.sort_by_key(|lane| lane.rank.unwrap_or(usize::MAX));
        lanes
    }

    /// Says who won, by [`Spread::RULE`].
    pub fn verdict(&self) -> Verdict {
        let timed = self.lanes.iter().enumerate().filter_map(|(index, lane)| Some((lane.rank?, index, lane.seconds?)));
        let mut ranked: Vec<_> = timed.collect();
        ranked.sort_by_key(|&(rank, ..)| rank);
        let [(_, lane, best), (_, runner_up, _), ..] = ranked[..] else { return Verdict::NoContest };
        let close = ranked.iter().filter(|(.., seconds)| !best.is_below(seconds));
        match close.map(|&(_, lane, _)| lane).collect::<Vec<_>>() {
            close if close.len() > 1 => Verdict::TooClose(close),
            _ => Verdict::Winner { lane, runner_up },
        }
    }

    /// Returns the verdict as a few sentences, if there was a contest.
    pub fn verdict_in_words(&self) -> Option<String> {
        let precisions = self.precisions_in_words(|lane| self.lanes[lane].name.clone());
        Some([self.outcome_in_words()?].into_iter().chain(precisions).collect::<Vec<_>>().join(" "))
    }

    /// Names the precisions of the lanes in the verdict and the fastest float32 lane, unless all ranked lanes are exact.
    /// `name` gives a lane's name for the middle of a sentence.
    pub fn precisions_in_words(&self, name: impl Fn(usize) -> String) -> Option<String> {
        let named = match self.verdict() {
            Verdict::NoContest => return None,
            Verdict::Winner { lane, runner_up } => vec![lane, runner_up],
            Verdict::TooClose(lanes) => lanes,
        };
        let precision = |lane: usize| self.lanes[lane].precision;
        let ranked = || (0..self.lanes.len()).filter(|&lane| self.lanes[lane].rank.is_some());
        let first = named[0];
        if ranked().all(|lane| precision(lane) == precision(first)) {
            return (!precision(first).is_exact()).then(|| format!("All ranked lanes are in {}.", precision(first)));
        }
        let mut used: Vec<_> = named.iter().map(|&lane| precision(lane).name()).collect();
        let last = used.pop()?;
        let used = match used.iter().all(|&other| other == last) {
            true => format!("Those are in {last}, and not all lanes are."),
            false => format!("That is {} against {last}.", used.join(" against ")),
        };
        let median = |lane: usize| self.lanes[lane].seconds.map_or(0.0, |seconds| seconds.median);
        let exact = ranked().filter(|&lane| precision(lane).is_exact()).min_by_key(|&lane| self.lanes[lane].rank);
        Some(match exact {
            None => format!("{used} No float32 lane is ranked."),
            Some(lane) if named.contains(&lane) => format!("{used} The fastest float32 lane is {}.", name(lane)),
            Some(lane) => format!(
                "{used} The fastest float32 lane is {}, which took {:.2} times as long as {}.",
                name(lane),
                median(lane) / median(first).max(f64::EPSILON),
                name(first)
            ),
        })
    }

    fn outcome_in_words(&self) -> Option<String> {
        let count = |lane: &usize| self.lanes[*lane].finished.len();
        let median = |lane: usize| self.lanes[lane].seconds.map_or(0.0, |seconds| seconds.median);
        Some(match self.verdict() {
            Verdict::NoContest => return None,
            Verdict::Winner { lane, runner_up } => {
                let basis = match [lane, runner_up].each_ref().map(count) {
                    [1, 1] => "in one run each".into(),
                    [ours, theirs] if ours == theirs => format!("by the medians of {ours} runs each"),
                    [ours, theirs] => format!("by the medians of {ours} and {theirs} runs"),
                };
                let factor = median(runner_up) / median(lane).max(f64::EPSILON);
                let [lane, runner_up] = [lane, runner_up].map(|lane| &self.lanes[lane].name);
                format!("{lane} wins: it was {factor:.2} times as fast as {runner_up}, {basis}.")
            }
            Verdict::TooClose(lanes) => {
                let mut names: Vec<_> = lanes.iter().map(|&lane| self.lanes[lane].name.as_str()).collect();
                let last = names.pop()?;
                let advice =
                    if lanes.iter().map(count).min() < Some(3) { " More runs may tell them apart." } else { "" };
                format!("No winner: {} and {last} are within the noise of each other.{advice}", names.join(", "))
            }
        })
    }
}

/// Returns the worst that can be said of any of a lane's runs.
fn combined<'a>(runs: impl Iterator<Item = &'a Agreement>, lane_of: &[usize]) -> Agreement {
    let mut agreement = Agreement::Unknown;
    let mut differing = Vec::new();
    for run in runs {
        match run {
            Agreement::Differs(others) => differing.extend(others.iter().map(|&other| lane_of[other])),
            Agreement::Unknown => {}
            known => agreement = known.clone(),
        }
    }
    differing.sort_unstable();
    differing.dedup();
    if differing.is_empty() { agreement } else { Agreement::Differs(differing) }
}
