//! Where a lane was at a time on its own race clock.

use super::lane::Lane;

impl Lane {
    /// Returns the steps that were done at this time. Within a chunk, steps count as equally long.
    pub(crate) fn steps_at(&self, seconds: f64) -> f64 {
        let clock = &self.record.clock;
        let chunk = clock.partition_point(|&(_, end)| end < seconds);
        let Some(&(last, end)) = clock.get(chunk) else { return self.record.steps() as f64 };
        let (first, start) = chunk.checked_sub(1).map_or((0, 0.0), |before| clock[before]);
        let share = if end > start { (seconds - start) / (end - start) } else { 0.0 };
        first as f64 + share * (last - first) as f64
    }
}
