//! Sizes chunks of steps: long enough to hide a read-back, short enough to feel live.

const TARGET_SECONDS: f64 = 0.1;
const MOST_STEPS: usize = 4096;

/// A coarse clock can make a short chunk look free, so a chunk grows by at most this factor.
const GROWTH: usize = 4;

pub(crate) struct Pace {
    steps: usize,
    step_seconds: Option<f64>,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { steps: 1, step_seconds: None }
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
        self.steps = ((TARGET_SECONDS / step_seconds) as usize).clamp(1, (self.steps * GROWTH).min(MOST_STEPS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(step_seconds: f64) -> usize {
        let mut pace = Pace::new();
        for _ in 0..10 {
            pace.observe(pace.steps(), pace.steps() as f64 * step_seconds);
        }
        pace.steps()
    }

    #[test]
    fn settles_near_a_tenth_of_a_second_within_bounds() {
        assert_eq!([settled(0.003), settled(2.0), settled(0.0)], [33, 1, MOST_STEPS]);
    }
}
