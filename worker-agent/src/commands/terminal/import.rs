//! The reading of a data set's files, for a person.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::output::note;
use crate::host::import::Progress;

/// A log shows no bar, so it gets a line this often.
const BETWEEN_LINES: Duration = Duration::from_secs(2);

/// Returns a function that shows how far an import is. Its bar is gone once all has been read, or once it is dropped.
pub(crate) fn import_display() -> impl Fn(Progress) {
    let style =
        ProgressStyle::with_template("Reading {msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}  {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let last_line = Cell::new(Instant::now());
    move |Progress { done, total, files }| {
        if done == total {
            bar.finish_and_clear();
        } else if !bar.is_hidden() {
            if bar.length().is_none() {
                bar.set_message(files_of(files));
                bar.set_length(total);
            }
            bar.set_position(done);
        } else if last_line.get().elapsed() > BETWEEN_LINES {
            last_line.set(Instant::now());
            note(&format!("Reading {}: {}%", files_of(files), 100 * done / total));
        }
    }
}

fn files_of(count: u64) -> String {
    format!("{} file{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
