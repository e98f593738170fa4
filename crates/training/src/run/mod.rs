//! The training loop. Its state is in `state`, and each other file has one side of its work.

mod checkpoints;
mod evaluation;
mod starting;
mod state;
mod steps;

use derby_dataset::Dataset;
use derby_protocol::EventKind;
use derby_protocol::event::Finished;
use derby_spec::Plan;

use self::state::{Ended, History, Run};
use crate::feed::Feed;
use crate::snapshots::Snapshots;
use crate::stopwatch::Stopwatch;
use crate::{Engine, Host, Occasion, Resume};

/// Trains `plan` on an engine that was built for it and for `data`.
///
/// `setup_seconds` is the time that the caller spent on set-up. Returns the closing event, which the host has also had.
pub async fn run(
    plan: &Plan,
    data: &Dataset,
    engine: &mut impl Engine,
    host: &mut impl Host,
    setup_seconds: f64,
) -> EventKind {
    run_from(plan, data, engine, host, setup_seconds, Resume::default()).await
}

/// Does the same as [`run`], from where an interruption left the run. One that cannot go on from there ends as failed.
pub async fn run_from(
    plan: &Plan,
    data: &Dataset,
    engine: &mut impl Engine,
    host: &mut impl Host,
    setup_seconds: f64,
    resume: Resume,
) -> EventKind {
    let mut run = Run {
        snapshots: Snapshots::new(plan, host.snapshot_period()),
        plan,
        amended: None,
        revision: 0,
        data,
        engine,
        host,
        seq: resume.reported.next_seq,
        steps: 0,
        evaluated_step: 0,
        is_paused: resume.reported.is_paused,
        history: History::default(),
        saved: None,
        since_saved: Stopwatch::start(),
        totals: Finished::default(),
        test_seconds: None,
        train_feed: Feed::of(data.parts()[0], plan.batch_size()),
        test_feed: Feed::of(data.parts()[1], plan.test_batch_size()),
    };
    let closing = match run.until_finished(setup_seconds, resume).await {
        Ok(()) => EventKind::Finished(run.totals.clone()),
        Err(Ended(closing)) => *closing,
    };
    run.hand_over_snapshots();
    run.emit(closing.clone());
    closing
}

impl<E: Engine, H: Host> Run<'_, E, H> {
    async fn until_finished(&mut self, setup_seconds: f64, resume: Resume) -> Result<(), Ended> {
        let mut pace = self.start(setup_seconds, resume).await?;
        let ended = self.train_to_the_end(&mut pace).await;
        match &ended {
            Ok(()) => self.checkpoint(Occasion::End).await?,
            Err(Ended(closing)) if matches!(**closing, EventKind::Cancelled(_)) => {
                self.checkpoint(Occasion::Stop).await?
            }
            Err(_) => {}
        }
        self.totals.communication_seconds = self.communication_seconds();
        ended
    }
}
