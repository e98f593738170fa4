//! Times a piece of work, and notices when the device slept through part of it.

use web_time::{Instant, SystemTime};

/// Shorter gaps pass as a busy machine or a corrected clock.
const LEAST_SLEEP_SECONDS: f64 = 5.0;

/// Work that takes this many times as long as it did before was not merely slow.
const STALL_FACTOR: f64 = 30.0;

/// Seconds since 1970.
pub(crate) fn calendar_now() -> f64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0.0, |since| since.as_secs_f64())
}

pub(crate) struct Stopwatch {
    steady: Instant,
    calendar: SystemTime,
}

pub(crate) struct Lap {
    pub seconds: f64,
    calendar_seconds: f64,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { steady: Instant::now(), calendar: SystemTime::now() }
    }

    pub(crate) fn lap(&self) -> Lap {
        Lap {
            seconds: self.steady.elapsed().as_secs_f64(),
            calendar_seconds: self.calendar.elapsed().map_or(0.0, |elapsed| elapsed.as_secs_f64()),
        }
    }
}

impl Lap {
    /// Seconds of sleep. On some systems the steady clock stops during sleep, and falls behind the
    /// calendar. On others, and in a frozen tab, it runs on, and the work seems to stall. A step of many seconds
    /// hides a stall, so the host may also have found itself frozen for some of the lap.
    pub(crate) fn sleep(&self, expected_seconds: Option<f64>, frozen_seconds: f64) -> Option<f64> {
        let stall = expected_seconds.filter(|expected| self.seconds > STALL_FACTOR * expected);
        let gap = (self.calendar_seconds - self.seconds).max(stall.map_or(0.0, |expected| self.seconds - expected));
        let gap = gap.max(frozen_seconds);
        (gap >= LEAST_SLEEP_SECONDS).then_some(gap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_sleep_from_slowness() {
        let sleep = |seconds, calendar_seconds, expected| Lap { seconds, calendar_seconds }.sleep(expected, 0.0);
        assert_eq!(sleep(0.5, 60.5, None), Some(60.0), "the steady clock stopped");
        assert_eq!(sleep(60.5, 60.5, Some(0.5)), Some(60.0), "the steady clock ran on");
        assert_eq!(sleep(40.0, 40.0, Some(20.0)), None, "a slow device");
        assert_eq!(sleep(40.0, 40.0, None), None, "a slow first step");
        assert_eq!(sleep(2.0, 2.0, Some(0.01)), None, "a busy moment");
        assert_eq!(Lap { seconds: 80.0, calendar_seconds: 80.0 }.sleep(Some(20.0), 60.0), Some(60.0), "a long step");
    }
}
