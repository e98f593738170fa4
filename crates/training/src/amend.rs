//! Applies an amendment to a run's spec.

use derby_protocol::wire::Amendment;
use derby_spec::{Spec, SpecError};

/// Returns the spec that an amendment makes of this one, for a run that has done so many steps.
#[doc(hidden)]
pub fn amended(spec: &Spec, amendment: &Amendment, steps: usize) -> Result<Spec, SpecError> {
    let listed = match &amendment.rate_changes {
        Some(changes) => spec.with_rate_changes(changes.clone())?,
        None => spec.clone(),
    };
    match amendment.lr {
        Some(lr) => listed.with_rate_from(steps, lr),
        None => Ok(listed),
    }
}
