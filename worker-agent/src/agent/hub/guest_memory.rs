//! Bounds the memory that a guest's run may take. The owner's runs are bounded only by their devices.

use derby_protocol::wire::{Reason, Refusal};
use derby_spec::Spec;
use indicatif::HumanCount;

use super::caller::Caller;
use super::state::Hub;

/// A smaller batch counts as this many samples, since an engine works on whole vectors of them.
const LEAST_BATCH: usize = 16;

impl Hub {
    pub(super) fn check_run_memory(&self, caller: &Caller, spec: &Spec, batch_size: usize) -> Result<(), Refusal> {
        let largest = self.largest_guest_batch(spec);
        let counted = batch_size.max(LEAST_BATCH);
        let message = if !caller.is_guest() {
            return Ok(());
        } else if spec.parameters() > self.limits.max_guest_parameters {
            let [own, most] = [spec.parameters(), self.limits.max_guest_parameters].map(HumanCount);
            format!(
                "The net has {own} parameters, and a guest's may have {most}. \
                 Use a smaller net, or ask the agent's owner to raise --max-guest-parameters."
            )
        } else if counted > largest {
            let cure = match largest {
                ..LEAST_BATCH => "Use a smaller net or smaller images".into(),
                _ => format!("Use a `batch_size` of {largest} or less"),
            };
            format!(
                "The run needs {} MiB of memory for activations, and a guest's may take {} MiB. \
                 {cure}, or ask the agent's owner to raise --max-guest-activations.",
                HumanCount((counted as u64 * spec.activation_bytes()).div_ceil(1 << 20)),
                HumanCount(self.limits.max_guest_activations.into())
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(Reason::Limit, message))
    }

    pub(super) fn largest_guest_batch(&self, spec: &Spec) -> usize {
        ((u64::from(self.limits.max_guest_activations) << 20) / spec.activation_bytes()) as usize
    }
}
