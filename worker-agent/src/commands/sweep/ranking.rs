//! The order of a sweep's runs, and their table.

use derby_protocol::race::LaneLog;
use derby_protocol::{EventKind, Record};

use super::grid::Grid;
use crate::client::race::Lane;
use crate::commands::terminal;
use crate::host::text::printable;

/// Ranks the finished runs by their last accuracy, and on a tie by the lower test loss. It keeps their order.
pub(super) fn ranked(mut logs: Vec<LaneLog>) -> Vec<LaneLog> {
    let score = |record: Record| {
        let last = record.evaluations.last().filter(|_| matches!(record.closing, Some(EventKind::Finished(_))))?;
        Some((last.accuracy(), last.loss))
    };
    let mut scores: Vec<_> = logs.iter_mut().filter_map(|log| Some((score(log.record())?, log))).collect();
    scores.sort_by(|(a, _), (b, _)| b.0.total_cmp(&a.0).then(a.1.total_cmp(&b.1)));
    scores.into_iter().zip(1..).for_each(|((_, log), rank)| log.rank = Some(rank));
    logs
}

/// Lists the runs by rank, then why any did not finish, and then the best settings.
pub(super) fn table(grid: &Grid, logs: &[LaneLog], lanes: &[Option<&Lane>]) -> String {
    let mut order: Vec<_> = (0..logs.len()).collect();
    order.sort_by_key(|&run| logs[run].rank.unwrap_or(usize::MAX));
    let seconds = |seconds: f64| format!("{seconds:.2} s");
    let rows = order.iter().map(|&run| {
        let record = logs[run].record();
        let values = grid.combinations[run].iter().map(|change| Some(change.text().to_owned()));
        let results = [
            lanes[run].map(|lane| lane.name.clone()),
            record.closing.as_ref().and_then(EventKind::closing_type).map(str::to_owned),
            record.accuracy().map(|accuracy| format!("{:.2}%", 100.0 * accuracy)),
            record.evaluations.last().map(|last| format!("{:.4}", last.loss)),
            record.started.as_ref().map(|_| seconds(record.seconds())),
            record.time_to_target().map(seconds),
        ];
        let cells = [logs[run].rank.map(|rank| rank.to_string())].into_iter().chain(values).chain(results);
        cells.map(|cell| cell.unwrap_or_else(|| "-".into())).collect()
    });
    let paths: Vec<_> = grid.combinations[0].iter().map(|change| change.path()).collect();
    let results = ["LANE", "STATE", "ACCURACY", "TEST LOSS", "TIME", "TO TARGET"];
    let headings: Vec<_> = ["#"].into_iter().chain(paths.iter().map(String::as_str)).chain(results).collect();
    let notes = order
        .iter()
        .filter_map(|&run| Some(format!("{}: {}", logs[run].lane, logs[run].events.last()?.kind.closing_message()?)));
    let best = logs[order[0]].rank.map(|_| format!("The most accurate run had {}.", grid.name(order[0])));
    let shared = logs.iter().any(|log| log.shared).then(|| "Lanes shared a processor, which slowed them.".into());
    let lines = notes.chain(shared).chain(best).map(|line| printable(&line));
    [terminal::table(&headings, rows)].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
