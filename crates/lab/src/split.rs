//! One device's half of a product that two share. It does what its cues say.

use derby_protocol::EventKind;
use derby_protocol::cue::{Cue, Share, Task, Timing};
use derby_protocol::lab::Measured;
use derby_training::EngineError;
use web_time::SystemTime;

use crate::matrices::wrong;
use crate::recorder::Recorder;
use crate::{Workbench, operands};

/// Answers each cue once, up to the one that ends the experiment.
pub(crate) async fn follow(
    bench: &mut impl Workbench,
    mut next_cue: impl AsyncFnMut() -> Option<Cue>,
    recorder: &mut Recorder<impl FnMut(EventKind)>,
) -> Result<(), EngineError> {
    let mut answered = 0;
    loop {
        let cue = next_cue().await.ok_or_else(|| {
            EngineError::new("The other device was not ready in time, or the connection was lost. Measure again.")
        })?;
        if cue.number < answered {
            continue;
        }
        if cue.number > answered || !cue.is_valid() {
            return Err(EngineError::new(format!("Cue {answered} is missing, or past the limits. Measure again.")));
        }
        if cue.task == Task::End {
            return Ok(());
        }
        let time = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let timing = if cue.rows == 0 { Timing::IDLE } else { carry_out(bench, &cue).await? };
        let mut point = Measured::default();
        point.size = cue.side;
        point.share = Some(Share { cue, time, timing });
        recorder.record(point);
        answered += 1;
    }
}

async fn carry_out(bench: &mut impl Workbench, cue: &Cue) -> Result<Timing, EngineError> {
    let side = cue.side;
    let rows = cue.first_row..cue.first_row + cue.rows;
    if matches!(cue.task, Task::Probe | Task::Load) {
        bench.load(side, operands::for_rows(side, rows.clone())?).await?;
        bench.time_stages().await?;
    }
    match cue.task {
        Task::Time => bench.time_stages().await,
        Task::Probe => {
            // One hiccup would otherwise keep the product far smaller than there is time for.
            let [first, second] = [bench.time_stages().await?, bench.time_stages().await?];
            Ok(if first.seconds() < second.seconds() { first } else { second })
        }
        Task::Check if !operands::are_rows(side, rows, &bench.result().await?, bench.rounding()) => {
            Err(wrong(&format!("share of the product of two {side}×{side} matrices")))
        }
        Task::Load | Task::Check | Task::End => Ok(Timing::IDLE),
    }
}
