//! A few steps whose losses are known, to catch a device that computes wrongly.

use derby_dataset::{BUILT_IN, Dataset};
use derby_spec::{Plan, Spec};

use crate::{Engine, EngineError, Epoch};

/// The oracle's, in float64. `tests/oracle/test_trial.py` holds them to it.
const KNOWN_LOSSES: [f64; 4] = [2.7743199, 2.4387432, 2.8834757, 3.7519025];

/// The conformance limit for a GPU.
const TOLERANCE: f64 = 2e-4;

/// A `Trial` is a tiny net on synthetic data, whose losses are known. Build an engine for the two, and let [`Trial::verify`] drive it.
#[non_exhaustive]
pub struct Trial {
    pub plan: Plan,
    pub data: Dataset,
}

impl Default for Trial {
    fn default() -> Self {
        let spec = Spec::read(include_str!("../../../assets/trial.json"));
        let plan = spec.and_then(|spec| Plan::among(spec, BUILT_IN)).expect("the trial's spec is valid");
        Self { data: Dataset::synthetic(&plan), plan }
    }
}

impl Trial {
    /// Takes the steps, and fails if a loss is wrong.
    pub async fn verify(&self, engine: &mut impl Engine) -> Result<(), EngineError> {
        let epoch = Epoch::new(&self.plan, 0);
        judge(&engine.train(&epoch.steps().collect::<Vec<_>>()).await?)
    }
}

fn judge(losses: &[f32]) -> Result<(), EngineError> {
    for (step, known) in KNOWN_LOSSES.into_iter().enumerate() {
        let loss = losses.get(step).map_or(f64::NAN, |&loss| loss.into());
        if !(0.0..=TOLERANCE * known.max(1.0)).contains(&(loss - known).abs()) {
            return Err(EngineError::new(format!(
                "The device computes wrongly: step {step} of a known run gave a loss of {loss:.5} in place of {known:.5}. \
                 Update its driver, or use another device."
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_known_losses_pass() {
        let right = KNOWN_LOSSES.map(|loss| loss as f32);
        assert!(judge(&right).is_ok());
        assert!(judge(&right[..3]).is_err());
        for wrong in [right[3] + 0.001, 0.0, f32::NAN] {
            assert!(judge(&[right[0], right[1], right[2], wrong]).unwrap_err().to_string().contains("step 3"));
        }
    }
}
