//! One row for each figure of each lane, for a spreadsheet or pandas.

use std::collections::BTreeMap;

use csv::{Terminator, WriterBuilder};
use derby_protocol::Spread;
use derby_protocol::comparison::Verdict;
use derby_protocol::cue::{Share, Task};

use super::text::one_line;
use crate::baseline;
use crate::lane::Lane;
use crate::results::Results;
use crate::scaling::Fixed;
use crate::{facts, figures};

const OF_FIGURE: [&str; 6] = ["figure", "size", "count", "median", "least", "most"];
const OF_BASELINE: [&str; 6] =
    ["baseline_median", "baseline_least", "baseline_most", "change_percent", "beyond_noise", "host_changes"];

/// The columns that hold a host's facts, each with the fact's name.
const OF_HOST: [(&str, &str); 9] = [
    ("host", "Name"),
    ("platform", "Platform"),
    ("system", "System"),
    ("processor", "Processor"),
    ("cores", "Cores"),
    ("memory", "Memory"),
    ("cards", "Cards"),
    ("driver", "Driver"),
    ("digit_derby", "Digit Derby"),
];

/// A figure's name, the size that it was measured at, and its values.
type Figure = (String, Option<usize>, Spread);

pub(crate) fn csv(results: &Results, earlier: Option<&Results>) -> String {
    let mut headings = vec!["race", "date", "lane", "rank", "verdict", "losses"];
    headings.extend(OF_FIGURE);
    headings.extend(OF_BASELINE.iter().filter(|_| earlier.is_some()));
    headings.extend(["device", "engine", "detail", "notes", "certification"]);
    headings.extend(OF_HOST.map(|(heading, _)| heading).into_iter().chain(["libraries", "load", "spec_digest"]));
    headings.push("precision");
    let mut rows = vec![headings.into_iter().map(str::to_owned).collect::<Vec<_>>()];
    let race = [results.name().unwrap_or_default(), &results.dates().unwrap_or_default()].map(text);
    let pairs = earlier.map(|earlier| baseline::pair(&results.lanes, &earlier.lanes));
    for (index, lane) in results.lanes.iter().enumerate() {
        let start = [&race[..], &standing(results, index)].concat();
        let end = description(results, lane);
        let then = pairs.as_ref().and_then(|pairs| pairs[index]);
        let before = earlier.zip(then).filter(|(_, then)| then.work() == lane.work());
        let before = before.map(|(earlier, then)| figures_of(earlier, then)).unwrap_or_default();
        let changes = then.map(|then| host_changes(lane, then)).unwrap_or_default();
        let all = figures_of(results, lane);
        // A lane that has no figure still gets a row, whose notes say why.
        for figure in all.iter().map(Some).chain(all.is_empty().then_some(None)) {
            let compared = earlier.map(|_| [compared(figure, &before), vec![text(&changes)]].concat());
            rows.push([start.clone(), values(figure), compared.unwrap_or_default(), end.clone()].concat());
        }
    }
    rows.extend(unbenchmarked(results, &rows[0], &race));
    // By its byte order mark a spreadsheet knows UTF-8.
    let mut writer = WriterBuilder::new().terminator(Terminator::CRLF).from_writer(Vec::from("\u{feff}"));
    rows.iter().try_for_each(|row| writer.write_record(row)).expect("every row has all columns");
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}

/// Puts an apostrophe before what a spreadsheet would take as a formula. One whose separator is `;` cuts a cell there.
fn text(text: &str) -> String {
    let guard = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    one_line(text).split(';').map(guard).collect::<Vec<_>>().join(";")
}

fn figures_of(results: &Results, lane: &Lane) -> Vec<Figure> {
    let of_runs = figures::OF_RUNS.iter().filter_map(|figure| Some((figure.key.into(), None, lane.spread(figure)?)));
    let mut all: Vec<_> = of_runs.collect();
    for figure in &figures::OF_POINTS {
        all.extend(lane.points(figure).into_iter().map(|(size, spread)| (figure.key.into(), Some(size), spread)));
    }
    all.extend(shares(lane));
    for scaled in results.scaling.iter().filter(|scaled| std::ptr::eq(&results.lanes[scaled.lane], lane)) {
        let fixed = if scaled.fixed == Fixed::GlobalBatch { "global_batch" } else { "batch_per_device" };
        let both = [("speed_up", scaled.speed_up), ("efficiency", scaled.efficiency())];
        all.extend(both.map(|(name, spread)| (format!("{name}_at_fixed_{fixed}"), Some(scaled.devices), spread)));
    }
    all
}

/// Returns the times of a split's half, whose size is the number of rows that it had.
fn shares(lane: &Lane) -> impl Iterator<Item = Figure> {
    let mut times = BTreeMap::<_, Vec<_>>::new();
    let answers = lane.finished.iter().flat_map(|run| &run.measurements).filter_map(|point| point.share);
    for Share { cue, timing, .. } in answers.filter(|share| share.cue.task == Task::Time) {
        let stages = [
            ("send", timing.send_seconds),
            ("multiply", Some(timing.multiply_seconds)),
            ("fetch", timing.fetch_seconds),
        ];
        stages
            .into_iter()
            .for_each(|(stage, seconds)| times.entry((stage, cue.side, cue.rows)).or_default().extend(seconds));
    }
    times.into_iter().filter_map(|((stage, side, rows), seconds)| {
        Some((format!("split_{side}_{stage}_seconds"), Some(rows), Spread::of(seconds)?))
    })
}

fn values(figure: Option<&Figure>) -> Vec<String> {
    let Some((name, size, spread)) = figure else { return vec![String::new(); OF_FIGURE.len()] };
    let start = [name.clone(), size.map(|size| size.to_string()).unwrap_or_default(), spread.count.to_string()];
    [start, [spread.median, spread.least, spread.most].map(|value| value.to_string())].concat()
}

/// Returns the baseline's columns, but for the last.
fn compared(figure: Option<&Figure>, earlier: &[Figure]) -> Vec<String> {
    let pair = figure.and_then(|(name, size, now)| {
        earlier.iter().find(|(other, at, _)| (other, at) == (name, size)).map(|(.., then)| (now, then))
    });
    let Some((now, then)) = pair else { return vec![String::new(); OF_BASELINE.len() - 1] };
    let percent = Some(100.0 * (now.median / then.median - 1.0)).filter(|percent| percent.is_finite());
    let mut cells = Vec::from([then.median, then.least, then.most].map(|value| value.to_string()));
    cells.push(percent.map(|percent| format!("{percent:.2}")).unwrap_or_default());
    cells.push((now.is_below(then) || then.is_below(now)).to_string());
    cells
}

fn host_changes(now: &Lane, then: &Lane) -> String {
    let changes = baseline::host_changes(now, then).into_iter();
    changes.map(|[name, then, now]| format!("{name}: {then} → {now}")).collect::<Vec<_>>().join(" | ")
}

/// Returns a lane's name, rank, verdict and agreement.
fn standing(results: &Results, lane: usize) -> [String; 4] {
    let name = text(results.lanes[lane].name());
    let found = results
        .contests
        .iter()
        .filter(|contest| contest.lanes.len() > 1)
        .find_map(|contest| Some((&contest.comparison, contest.lanes.iter().position(|&other| other == lane)?)));
    let Some((comparison, place)) = found else { return [name, String::new(), String::new(), String::new()] };
    let summary = &comparison.lanes[place];
    let verdict = match comparison.verdict() {
        Verdict::Winner { lane, .. } if lane == place => "winner",
        Verdict::TooClose(lanes) if lanes.contains(&place) => "within the noise",
        Verdict::Winner { .. } | Verdict::TooClose(_) if summary.rank.is_some() => "slower",
        _ => "",
    };
    let losses = summary.agreement.in_words(|other| &comparison.lanes[other].name).unwrap_or_default();
    [name, summary.rank.map(|rank| rank.to_string()).unwrap_or_default(), verdict.into(), text(&losses)]
}

/// Returns the columns on a lane's device and host.
fn description(results: &Results, lane: &Lane) -> Vec<String> {
    let device = lane.device().cloned().unwrap_or_default();
    let certification = results.file.certifications.iter().rfind(|certification| lane.belongs_to(certification));
    let facts = facts::of(&lane.hosts);
    let mut cells = vec![device.name, device.engine, device.detail, lane.notes().collect::<Vec<_>>().join(" ")];
    cells.push(certification.map(|certification| certification.outcome().into()).unwrap_or_default());
    cells.extend(OF_HOST.map(|(_, name)| facts.get(name).cloned().unwrap_or_default()));
    cells.push(facts::libraries(&lane.hosts));
    cells.push(facts::load(&lane.hosts).map(|load| load.median.to_string()).unwrap_or_default());
    cells.push(lane.work().map(|[spec, _]| spec.into()).unwrap_or_default());
    cells.push(lane.device().map(|device| device.precision().to_string()).unwrap_or_default());
    cells.iter().map(|cell| text(cell)).collect()
}

/// Returns a row for each device that failed `certify` before its benchmark, and so has no lane.
fn unbenchmarked(results: &Results, headings: &[String], [race, date]: &[String; 2]) -> Vec<Vec<String>> {
    let devices = results.file.certifications.iter();
    let devices = devices.filter(|device| results.lanes.iter().all(|lane| !lane.belongs_to(device)));
    let rows = devices.map(|device| {
        let cell = |heading: &String| match heading.as_str() {
            "race" => race.clone(),
            "date" => date.clone(),
            "lane" => text(&device.lane),
            "host" => text(&device.host),
            "device" => text(&device.device),
            "notes" => text(device.checks.iter().find_map(|check| check.problem.as_deref()).unwrap_or_default()),
            "certification" => device.outcome().into(),
            _ => String::new(),
        };
        headings.iter().map(cell).collect()
    });
    rows.collect()
}
