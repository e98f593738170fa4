//! A spec's warmed-up training speed, round by round.

use derby_protocol::lab::{Measured, Rounds};
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;
use derby_training::{Engine, EngineError};

use crate::batches::StepTimer;
use crate::recorder::Recorder;

/// A round has so many batches, as Horovod's has, unless they would take less than [`ROUND_SECONDS`].
const ROUND_BATCHES: usize = 10;

const ROUND_SECONDS: f64 = 0.25;

/// Times the engine that `open` gives, with a `measured` event for each round. It returns the closing event's kind.
#[doc(hidden)]
pub async fn time_rounds<E: Engine>(
    plan: &Plan,
    rounds: &Rounds,
    open: impl AsyncFnOnce() -> Result<E, EngineError>,
    mut emit: impl FnMut(Event),
) -> EventKind {
    let mut seq = 0..;
    let mut recorder = Recorder::new(f64::INFINITY, |kind| emit(Event::new(seq.next().unwrap_or_default(), kind)));
    let work = async {
        let mut engine = open().await?;
        recorder.start(engine.device());
        let mut timer = warm_up(rounds, plan, &mut engine).await?;
        for _ in 0..rounds.count {
            let mut point = Measured::default();
            point.size = plan.batch_size();
            point.batches = Some(timer.steps());
            point.images_per_second = Some(timer.round(&mut engine).await?);
            recorder.record(point);
        }
        Ok(())
    };
    let outcome = work.await;
    recorder.close(outcome)
}

/// Returns a timer whose rounds have their length.
async fn warm_up(rounds: &Rounds, plan: &Plan, engine: &mut impl Engine) -> Result<StepTimer, EngineError> {
    let mut timer = StepTimer::new(plan, rounds.batches.map_or(ROUND_BATCHES, |batches| batches as usize));
    let batches = rounds.warm_up as usize;
    if batches > 0 {
        timer.seconds(engine, 1).await?;
    }
    // The first batch may compile, so only the others tell how long one takes.
    if batches > 1 {
        let batch_seconds = timer.seconds(engine, batches - 1).await? / (batches - 1) as f64;
        if rounds.batches.is_none() && ROUND_BATCHES as f64 * batch_seconds < ROUND_SECONDS {
            timer.lengthen(engine, ROUND_SECONDS).await?;
        }
    }
    Ok(timer)
}
