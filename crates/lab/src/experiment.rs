use derby_dataset::Dataset;
use derby_protocol::event::Finished;
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use derby_training::EngineError;

use crate::recorder::Recorder;
use crate::{Workbench, batches, matrices};

/// Carries out an experiment, and returns its closing event's kind.
///
/// `open` gives the device's workbench. `speed` builds its engine for a plan, and hands that to [`images_per_second`](crate::images_per_second).
pub async fn measure<B: Workbench>(
    experiment: &Experiment,
    device: Device,
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
    speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>,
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
            unknown => Err(EngineError::new(format!("This build has no experiment {unknown:?}. Upgrade Digit Derby."))),
        }
    };
    let closing = match work.await {
        Ok(()) => EventKind::Finished(Finished::default()),
        Err(error) => EventKind::failed(error.to_string()),
    };
    recorder.close(closing.clone());
    closing
}
