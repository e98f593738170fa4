//! A race as a table, with a row for each step of each lane.

use std::fmt::Write;

use derby_protocol::Record;

use super::plot;

/// The first row. It begins with a byte order mark, by which a spreadsheet knows UTF-8.
pub(crate) const HEADER: &str = "\u{FEFF}race,lane,step,seconds,loss,test_loss,test_accuracy\r\n";

/// The rows that are written in one go, which are too few for a pause that anyone would notice.
const ROWS_AT_ONCE: usize = 8192;

/// Returns a lane's rows, some at a time.
pub(crate) fn rows(race: &str, lane: &str, record: &Record) -> impl Iterator<Item = String> {
    let start = format!("{},{}", cell(race), cell(lane));
    (0..record.losses.len()).step_by(ROWS_AT_ONCE).map(move |done| some_rows(&start, record, done))
}

fn some_rows(start: &str, record: &Record, done: usize) -> String {
    let mut evaluations = record.evaluations.iter().skip_while(|at| at.step <= record.first_step + done).peekable();
    let mut rows = String::new();
    for (step, loss) in (record.first_step + done + 1..).zip(&record.losses[done..]).take(ROWS_AT_ONCE) {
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

/// Quotes a text, drops its control characters, and puts an apostrophe before what would be taken as a formula.
pub(crate) fn cell(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_on_one_line_and_is_no_formula() {
        assert_eq!(super::cell("\u{1b}=1\r\n\"a\"\0"), "\"' =1  \"\"a\"\" \"");
    }
}
