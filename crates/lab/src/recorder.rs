use derby_protocol::event::{Finished, Started};
use derby_protocol::lab::Measured;
use derby_protocol::{Device, EventKind};
use derby_training::EngineError;
use web_time::Instant;

/// Keeps an experiment's time, and sends its measurements out as events.
pub(crate) struct Recorder<F> {
    began: Instant,
    seconds: f64,
    emit: F,
}

impl<F: FnMut(EventKind)> Recorder<F> {
    pub(crate) fn new(seconds: f64, emit: F) -> Self {
        Self { began: Instant::now(), seconds, emit }
    }

    /// Sends the closing event, and returns it.
    pub(crate) fn close(mut self, outcome: Result<(), EngineError>) -> EventKind {
        let closing = match outcome {
            Ok(()) => EventKind::Finished(Finished::default()),
            Err(error) => EventKind::failed(error.to_string()),
        };
        (self.emit)(closing.clone());
        closing
    }

    pub(crate) fn start(&mut self, device: Device) {
        let mut started = Started::default();
        (started.device, started.setup_seconds) = (device, self.began.elapsed().as_secs_f64());
        (self.emit)(EventKind::Started(started));
        self.began = Instant::now();
    }

    pub(crate) fn has_time_for(&self, seconds: f64) -> bool {
        self.began.elapsed().as_secs_f64() + seconds <= self.seconds
    }

    pub(crate) fn record(&mut self, point: Measured) {
        (self.emit)(EventKind::Measured(point));
    }
}
