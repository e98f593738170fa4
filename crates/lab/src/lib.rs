//! The device lab: the same measurements on every engine, natively and on wasm. It does no I/O.
//!
//! An experiment is a run: it starts, has a `measured` event for each size, and closes.

mod batches;
mod matrices;
mod operands;
#[cfg(test)]
mod tests;
mod workbench;

use derby_dataset::Dataset;
use derby_protocol::event::{Finished, Started};
use derby_protocol::lab::{Experiment, Measured, Topic};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use derby_training::EngineError;
use web_time::Instant;

pub use batches::{Treadmill, images_per_second};
pub use operands::zeros;
pub use workbench::{Work, Workbench};

/// What is left of an experiment's time, and the way out for its figures.
struct Notebook<F> {
    began: Instant,
    seconds: f64,
    emit: F,
}

impl<F: FnMut(EventKind)> Notebook<F> {
    fn start(&mut self, device: Device) {
        let mut started = Started::default();
        (started.device, started.setup_seconds) = (device, self.began.elapsed().as_secs_f64());
        (self.emit)(EventKind::Started(started));
        self.began = Instant::now();
    }

    fn has_time_for(&self, seconds: f64) -> bool {
        self.began.elapsed().as_secs_f64() + seconds <= self.seconds
    }

    fn note(&mut self, point: Measured) {
        (self.emit)(EventKind::Measured(point));
    }
}

/// Carries out an experiment, and returns its closing event's kind.
///
/// `open` gives the device's workbench. `speed` builds its engine for a plan, and hands that to [`images_per_second`].
pub async fn measure<B: Workbench>(
    experiment: &Experiment,
    device: Device,
    open: impl AsyncFnOnce() -> Result<B, EngineError>,
    speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>,
    mut emit: impl FnMut(Event),
) -> EventKind {
    let mut seq = 0..;
    let emit = |kind| emit(Event::new(seq.next().unwrap_or_default(), kind));
    let mut notebook = Notebook { began: Instant::now(), seconds: experiment.seconds.into(), emit };
    let work = async {
        if experiment.topic == Topic::Batch {
            notebook.start(device);
            return batches::measure(experiment, speed, &mut notebook).await;
        }
        let mut bench = open().await?;
        notebook.start(bench.describe(device));
        match experiment.topic {
            Topic::Matmul => matrices::multiply(&mut bench, &mut notebook).await,
            _ => matrices::copy(&mut bench, &mut notebook).await,
        }
    };
    let closing = match work.await {
        Ok(()) => EventKind::Finished(Finished::default()),
        Err(error) => EventKind::failed(error.to_string()),
    };
    (notebook.emit)(closing.clone());
    closing
}
