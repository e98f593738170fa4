//! A race as a table, with a row for each step of each lane.

use std::fmt::Write;

use derby_protocol::Record;

use super::plot;

/// With a byte order mark, by which a spreadsheet knows UTF-8.
pub(crate) const HEADER: &str = "\u{FEFF}race,lane,step,seconds,loss,test_loss,test_accuracy\r\n";

pub(crate) fn rows(race: &str, lane: &str, record: &Record) -> String {
    let (start, mut rows) = (format!("{},{}", cell(race), cell(lane)), String::new());
    let mut evaluations = record.evaluations.iter().peekable();
    for (step, loss) in (1..).zip(&record.losses) {
        // Whole numbers print several times as fast as a float with a precision.
        let microseconds = (1e6 * plot::seconds_at(record, step)) as u64;
        let _ = write!(rows, "{start},{step},{}.{:06},{loss},", microseconds / 1_000_000, microseconds % 1_000_000);
        let _ = match evaluations.next_if(|at| at.step <= step) {
            Some(at) => write!(rows, "{},{}\r\n", at.loss, at.accuracy()),
            None => write!(rows, ",\r\n"),
        };
    }
    rows
}

/// Quoted, and with an apostrophe before what a spreadsheet would take as a formula.
fn cell(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
