//! One run in this process.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use derby_engine_cpu::CpuEngine;
use derby_protocol::{Device, Event, EventKind};
use derby_spec::{Plan, Weights};
use derby_training::{Engine, Host};

use crate::input;

pub(crate) struct Outcome {
    pub closing: EventKind,
    /// Those of a run that finished.
    pub weights: Option<Weights>,
}

/// Trains until the end, or until `stop` is set. `emit` gets every event, a failure to start included.
pub(crate) fn run(
    plan: &Plan,
    device: Device,
    threads: NonZeroUsize,
    stop: &AtomicBool,
    emit: impl FnMut(Event),
) -> Outcome {
    let mut host = LocalHost { stop, emit };
    pollster::block_on(set_up_and_run(plan, device, threads, &mut host)).unwrap_or_else(|error| {
        let closing = EventKind::failed(format!("{error:#}"));
        host.emit(Event::new(0, closing.clone()));
        Outcome { closing, weights: None }
    })
}

async fn set_up_and_run(plan: &Plan, device: Device, threads: NonZeroUsize, host: &mut impl Host) -> Result<Outcome> {
    let began = Instant::now();
    let data = input::data(plan)?;
    let mut engine = CpuEngine::new(plan, &data, device, threads)?;
    let closing = derby_training::run(plan, &data, &mut engine, host, began.elapsed().as_secs_f64()).await;
    let weights = if matches!(closing, EventKind::Finished(_)) { engine.weights().await.ok() } else { None };
    Ok(Outcome { closing, weights })
}

struct LocalHost<'a, F> {
    stop: &'a AtomicBool,
    emit: F,
}

impl<F: FnMut(Event)> Host for LocalHost<'_, F> {
    fn emit(&mut self, event: Event) {
        (self.emit)(event);
    }

    async fn stopped(&mut self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
