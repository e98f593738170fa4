//! Sizes chunks of steps: long enough to hide a read-back, short enough to feel live.

const TARGET_SECONDS: f64 = 0.1;
const MOST_STEPS: usize = 4096;

/// A coarse clock can make a short chunk look free, so a chunk grows by at most this factor.
const GROWTH: usize = 4;

/// Where a call costs much whatever its work, as in Firefox, a chunk lasts this many such calls, up to a second.
const LEAST_CALLS: f64 = 10.0;

pub(crate) struct Pace {
    target_seconds: f64,
    steps: usize,
    step_seconds: Option<f64>,
}

impl Pace {
    /// `call_seconds` is what the engine takes to answer when it has next to nothing to do.
    pub(crate) fn new(call_seconds: f64) -> Self {
        Self { target_seconds: (LEAST_CALLS * call_seconds).clamp(TARGET_SECONDS, 1.0), steps: 1, step_seconds: None }
    }

    pub(crate) fn steps(&self) -> usize {
        self.steps
    }

    pub(crate) fn expected_seconds(&self, steps: usize) -> Option<f64> {
        self.step_seconds.map(|seconds| seconds * steps as f64)
    }

    pub(crate) fn observe(&mut self, steps: usize, seconds: f64) {
        let step_seconds = seconds / steps as f64;
        self.step_seconds = Some(step_seconds);
        self.steps = ((self.target_seconds / step_seconds) as usize).clamp(1, (self.steps * GROWTH).min(MOST_STEPS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(step_seconds: f64, call_seconds: f64) -> usize {
        let mut pace = Pace::new(call_seconds);
        for _ in 0..10 {
            pace.observe(pace.steps(), call_seconds + pace.steps() as f64 * step_seconds);
        }
        pace.steps()
    }

    #[test]
    fn settles_near_a_tenth_of_a_second_within_bounds() {
        assert_eq!([0.003, 2.0, 0.0].map(|step| settled(step, 0.0)), [33, 1, MOST_STEPS]);
    }

    #[test]
    fn a_slow_read_back_does_not_shrink_chunks_to_one_step() {
        assert!((850..=900).contains(&settled(0.001, 0.1)));
    }
}
