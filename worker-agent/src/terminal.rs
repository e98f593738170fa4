//! What a person sees: tables, and a run with a progress bar on standard error and results on standard output.

use std::io::{self, Write};

use derby_protocol::event::Started;
use derby_protocol::{Device, Event, EventKind, Record};
use derby_spec::Plan;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

/// Text from a spec, a log or another machine, without what a terminal would take as a command.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes a line to standard error. Unlike `eprintln!` it does not panic if that is closed, so no work is lost.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING).set_header(headings);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A device's name, how it is used, and what to know about it.
pub(crate) fn hardware(device: &Device) -> String {
    let (emulated, stop) =
        (if device.software { "software GPU, " } else { "" }, if device.caution.is_empty() { "" } else { ". " });
    format!("{} ({emulated}{}){stop}{}", device.name, device.detail, device.caution.trim_end_matches('.'))
}

fn introduction(started: &Started) -> String {
    let run = format!(
        "{}: {}. {} parameters, {} steps, set up in {:.2} s.",
        started.device.id,
        hardware(&started.device),
        HumanCount(started.parameters),
        HumanCount(started.total_steps as u64),
        started.setup_seconds
    );
    let ranks = started.ranks.iter().map(|rank| {
        format!(
            "rank {}: {} on {}, {}, {} samples of a batch",
            rank.rank, rank.device, rank.host, rank.name, rank.share
        )
    });
    started
        .choice
        .clone()
        .into_iter()
        .chain([run])
        .chain(ranks)
        .map(|line| printable(&line))
        .collect::<Vec<_>>()
        .join("\n")
}

fn show_notice(kind: &EventKind) {
    match kind {
        EventKind::Diverged(notice) => note(&format!("diverged: {}", notice.message)),
        EventKind::Failed(notice) => {
            note(&format!("failed: {}", notice.message.lines().map(printable).collect::<Vec<_>>().join("\n")));
        }
        EventKind::Cancelled(notice) | EventKind::Slept(notice) => note(&notice.message),
        _ => {}
    }
}

pub(crate) struct Terminal {
    record: Record,
    bar: ProgressBar,
    epoch_steps: usize,
}

impl Terminal {
    pub(crate) fn new(plan: &Plan) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {pos}/{len}  {msg}  {eta} left").expect("the template is valid");
        let bar = ProgressBar::new(plan.total_steps() as u64).with_style(style);
        Self { record: Record::default(), bar, epoch_steps: plan.epoch_steps() }
    }

    /// Fails only if standard output does.
    pub(crate) fn show(&mut self, event: Event) -> io::Result<()> {
        let kind = event.kind.clone();
        self.record.apply(event);
        if kind.is_closing() {
            self.bar.finish_and_clear();
        }
        let line = match kind {
            EventKind::Started(started) => introduction(&started),
            EventKind::Progress(progress) => {
                let mean = progress.losses.iter().sum::<f32>() / progress.losses.len() as f32;
                self.bar.set_message(format!(
                    "loss {mean:.4}  {} images/s  {}",
                    self.speed(),
                    self.record.usage_in_words().unwrap_or_default()
                ));
                self.bar.set_position(self.record.losses.len() as u64);
                return Ok(());
            }
            EventKind::Evaluated(evaluated) => format!(
                "epoch {:>5.2}  step {:>6}  test loss {:.4}  accuracy {:>6.2}%  {:>7.2} s",
                evaluated.step as f64 / self.epoch_steps as f64,
                evaluated.step,
                evaluated.loss,
                100.0 * evaluated.accuracy(),
                evaluated.seconds()
            ),
            EventKind::Finished(_) => self.summary(),
            other => {
                self.bar.suspend(|| show_notice(&other));
                return Ok(());
            }
        };
        self.bar.suspend(|| writeln!(io::stdout(), "{line}"))
    }

    fn speed(&self) -> HumanCount {
        HumanCount(self.record.images_per_second().unwrap_or_default() as u64)
    }

    fn summary(&self) -> String {
        let record = &self.record;
        let target =
            match (record.started.as_ref().and_then(|started| started.target_accuracy), record.time_to_target()) {
                (Some(target), Some(seconds)) => format!(" It reached {:.2}% after {seconds:.2} s.", 100.0 * target),
                (Some(target), None) => format!(" It did not reach {:.2}%.", 100.0 * target),
                (None, _) => String::new(),
            };
        let communication = record
            .communication_seconds()
            .map(|seconds| format!(" The ranks spent {seconds:.2} s of the training communicating."));
        format!(
            "Finished at {:.2}%: {:.2} s of training at {} images/s, and {:.2} s of evaluation.{target}{}",
            100.0 * record.accuracy().unwrap_or_default(),
            record.train_seconds,
            self.speed(),
            record.eval_seconds,
            communication.unwrap_or_default()
        )
    }
}
