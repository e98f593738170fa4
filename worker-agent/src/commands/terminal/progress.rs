//! One run for a person: a progress bar on standard error, and results on standard output.

use std::io::{self, Write};

use derby_protocol::event::Started;
use derby_protocol::{Event, EventKind, Record};
use derby_spec::Plan;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::output::note;
use crate::host::devices;
use crate::host::text::printable;

fn introduction(started: &Started) -> String {
    let run = format!(
        "{}: {}. {} parameters, {} steps, set up in {:.2} s.",
        started.device.id,
        devices::describe(&started.device),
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

/// A run's progress bar, and what its events have said so far.
pub(crate) struct RunDisplay {
    record: Record,
    bar: ProgressBar,
    epoch_steps: usize,
}

impl RunDisplay {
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
            EventKind::Restored(restored) => {
                self.bar.set_position(restored.step as u64);
                self.bar.reset_eta();
                let moved = restored.moved.map(|moved| format!(" {}", printable(&moved))).unwrap_or_default();
                match self.bar.length() == Some(restored.step as u64) {
                    true => format!("The checkpoint has all {} steps done.{moved}", restored.step),
                    false => format!("Going on from the checkpoint at step {}.{moved}", restored.step),
                }
            }
            EventKind::Progress(progress) => {
                let mean = progress.losses.iter().sum::<f32>() / progress.losses.len() as f32;
                self.bar.set_message(format!(
                    "loss {mean:.4}  {} images/s  {}",
                    self.speed(),
                    self.record.usage_in_words().unwrap_or_default()
                ));
                self.bar.set_position(self.record.steps() as u64);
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
        let wait = record.data_wait_seconds.map(|seconds| format!(" It also waited {seconds:.2} s for data."));
        format!(
            "Finished at {:.2}%: {:.2} s of training at {} images/s, and {:.2} s of evaluation.{target}{}{}{}",
            100.0 * record.accuracy().unwrap_or_default(),
            record.train_seconds,
            self.speed(),
            record.eval_seconds,
            communication.unwrap_or_default(),
            wait.unwrap_or_default(),
            record.moved.as_ref().map(|moved| format!(" {}", printable(moved))).unwrap_or_default()
        )
    }
}
