//! Reads and amends a spec's `rate_changes`, for a run whose learning rate is changed as it goes.

use serde_json::{Value, json};

use crate::limits::Limits;
use crate::{RateChange, Spec, SpecError};

impl Spec {
    /// Returns the learning rate that holds at this step, before the schedule scales it.
    #[doc(hidden)]
    pub fn rate_at(&self, step: usize) -> f64 {
        let changed = self.rate_changes().iter().rfind(|change| change.step <= step);
        changed.map_or(self.optimizer().lr(), |change| change.lr)
    }

    /// Returns the first step at which the other spec has another rate.
    #[doc(hidden)]
    pub fn first_step_at_other_rate(&self, other: &Self) -> Option<usize> {
        let steps = self.rate_changes().iter().chain(other.rate_changes()).map(|change| change.step);
        steps.chain([0]).filter(|&step| self.rate_at(step) != other.rate_at(step)).min()
    }

    /// Returns the same spec with this JSON as its `rate_changes`.
    #[doc(hidden)]
    pub fn with_rate_changes(&self, changes: Value) -> Result<Self, SpecError> {
        let mut spec = self.to_value();
        spec["version"] = Limits::LATEST.version.into();
        spec["rate_changes"] = changes;
        Self::read(spec.to_string())
    }

    /// Returns the same spec with the rate `lr` from this step on, up to any later change.
    #[doc(hidden)]
    pub fn with_rate_from(&self, step: usize, lr: f64) -> Result<Self, SpecError> {
        let mut changes = self.rate_changes().to_vec();
        changes.retain(|change| change.step != step);
        let place = changes.partition_point(|change| change.step < step);
        // A change that is taken back at the same step leaves the spec, and its digest, as they were.
        if lr != changes[..place].last().map_or(self.optimizer().lr(), |change| change.lr) {
            changes.insert(place, RateChange { step, lr });
        }
        self.with_rate_changes(json!(changes))
    }
}

#[cfg(test)]
mod tests {
    use crate::presets;

    #[test]
    fn a_change_takes_its_place_among_the_others_and_can_be_taken_back() {
        let spec = presets::first_visit();
        let late = spec.with_rate_from(50, 0.5).unwrap();
        let both = late.with_rate_from(20, 0.3).unwrap().with_rate_from(20, 0.2).unwrap();
        assert_eq!([19, 20, 49, 50].map(|step| both.rate_at(step)), [0.006, 0.2, 0.2, 0.5]);
        let first_other = [&spec, &late, &both].map(|other| late.first_step_at_other_rate(other));
        assert_eq!(first_other, [Some(50), None, Some(20)]);
        assert_eq!(late.with_rate_from(50, 0.006).unwrap().digest(), spec.digest());
        for wrong in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(spec.with_rate_from(1, wrong).unwrap_err().to_string().contains("`lr`"), "{wrong}");
        }
    }
}
