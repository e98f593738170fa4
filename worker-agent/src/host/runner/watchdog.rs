//! Notices that this process was frozen, however long the step during which that happened.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);

/// A busy machine wakes a sleeping thread much sooner than this.
const LEAST_FREEZE: Duration = Duration::from_secs(4);

/// A thread that does nothing but look at the clock. It ends when this is dropped.
pub(super) struct Watchdog(Arc<Mutex<Ticks>>);

struct Ticks {
    latest: Instant,
    frozen: Duration,
}

impl Watchdog {
    /// Returns `None` if the system has no thread to spare.
    pub(super) fn start() -> Option<Self> {
        let ticks = Arc::new(Mutex::new(Ticks { latest: Instant::now(), frozen: Duration::ZERO }));
        let watched = Arc::downgrade(&ticks);
        let watch = move || {
            while watched.upgrade().map(|ticks| tick(&ticks)).is_some() {
                std::thread::sleep(TICK);
            }
        };
        std::thread::Builder::new().spawn(watch).ok().map(|_| Self(ticks))
    }

    /// Returns the time of all freezes so far, with one that the thread has not yet woken from.
    pub(super) fn frozen_seconds(&self) -> f64 {
        tick(&self.0).as_secs_f64()
    }
}

fn tick(ticks: &Mutex<Ticks>) -> Duration {
    let mut ticks = ticks.lock().unwrap_or_else(PoisonError::into_inner);
    let gap = std::mem::replace(&mut ticks.latest, Instant::now()).elapsed();
    if gap >= LEAST_FREEZE {
        ticks.frozen += gap;
    }
    ticks.frozen
}
