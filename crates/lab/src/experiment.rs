use derby_dataset::Dataset;
use derby_protocol::cue::Cue;
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use derby_training::EngineError;

use crate::recorder::Recorder;
use crate::{Workbench, batches, matrices, split};

/// Carries out an experiment, and returns its closing event's kind.
///
/// `open` gives the device's workbench. `speed` builds its engine for a plan, and hands that to [`images_per_second`](crate::images_per_second).
pub async fn measure<B: Workbench>(
    experiment: &Experiment,
    device: Device,
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
    speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>,
    emit: impl FnMut(Event),
) -> EventKind {
    measure_with_cues(experiment, device, open, speed, async || None, emit).await
}

/// Does the same where a split's cues can arrive. `next_cue` waits for one, and gives `None` if none comes in time.
#[doc(hidden)]
pub async fn measure_with_cues<B: Workbench>(
    experiment: &Experiment,
    device: Device,
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
    speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>,
    next_cue: impl AsyncFnMut() -> Option<Cue>,
    mut emit: impl FnMut(Event),
) -> EventKind {
    let mut seq = 0..;
    let emit = |kind| emit(Event::new(seq.next().unwrap_or_default(), kind));
    let mut recorder = Recorder::new(experiment.seconds.into(), emit);
    let work = async {
        if experiment.topic == Topic::Batch {
            recorder.start(device);
            return batches::measure(experiment, speed, &mut recorder).await;
        }
        let mut bench = open().await?;
        recorder.start(bench.describe(device));
        match experiment.topic {
            Topic::Matmul => matrices::multiply(&mut bench, &mut recorder).await,
            Topic::Transfer => matrices::copy(&mut bench, &mut recorder).await,
            Topic::Split => split::follow(&mut bench, next_cue, &mut recorder).await,
            unknown => Err(EngineError::new(format!("This build has no experiment {unknown:?}. Upgrade Digit Derby."))),
        }
    };
    let outcome = work.await;
    recorder.close(outcome)
}
