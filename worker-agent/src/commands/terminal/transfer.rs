//! A data set or first weights on the way to another machine, for a person.

use std::cell::RefCell;

use derby_protocol::wire::Transfer;
use indicatif::{DecimalBytes, MultiProgress, ProgressBar, ProgressStyle};

use super::output::note;
use crate::host::blob;

/// A smaller blob has arrived before anyone could read about it.
const LEAST_BYTES: u64 = 8 << 20;

/// A progress bar that is there only while a blob is on its way.
pub(crate) struct TransferDisplay {
    all_bars: MultiProgress,
    /// Whose transfer it is, as a line's start.
    subject: String,
    bar: RefCell<Option<ProgressBar>>,
}

impl TransferDisplay {
    pub(crate) fn new(all_bars: &MultiProgress, subject: &str) -> Self {
        Self { all_bars: all_bars.clone(), subject: subject.into(), bar: RefCell::default() }
    }

    /// Moves the bar, or takes it away. A transfer's start also gets a line, since a log shows no bar.
    pub(crate) fn show(&self, transfer: Option<Transfer>) {
        let bytes = transfer.map(|transfer| [transfer.done, transfer.parts].map(blob::bytes_of));
        let mut shown = self.bar.borrow_mut();
        let Some([done, total]) = bytes.filter(|&[done, total]| done < total && total >= LEAST_BYTES) else {
            shown.take().inspect(ProgressBar::finish_and_clear);
            return;
        };
        let bar = shown.get_or_insert_with(|| {
            let line = format!("{}: {} of {} have arrived.", self.subject, DecimalBytes(done), DecimalBytes(total));
            self.all_bars.suspend(|| note(&line));
            let template =
                "{prefix:20} {wide_bar} {decimal_bytes}/{decimal_total_bytes}  {decimal_bytes_per_sec}  {eta} left";
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = ProgressBar::hidden().with_style(style).with_prefix(self.subject.clone()).with_position(done);
            // What had arrived before says nothing of the speed.
            bar.tick();
            bar.reset_eta();
            self.all_bars.add(bar)
        });
        bar.set_length(total);
        bar.set_position(done);
    }
}
