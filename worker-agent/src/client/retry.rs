//! When to dial an agent again, and how long to wait before that.

use std::time::Duration;

use derby_protocol::wire::{Reason, Refusal};

use crate::host::error::BadInput;

/// Says whether dialling again could go better.
pub(super) fn may_pass(error: &anyhow::Error) -> bool {
    let lasting = |refusal: &Refusal| !matches!(refusal.reason, Reason::Busy | Reason::Conflict);
    !error.is::<BadInput>() && !error.downcast_ref().is_some_and(lasting)
}

/// Waits that double up to a limit, spread out so that many nodes don't return at once.
pub(super) struct BackOff(Duration);

impl BackOff {
    pub(super) fn new() -> Self {
        Self(Duration::from_millis(250))
    }

    pub(super) async fn wait(&mut self) {
        let spread = 0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 2.0;
        tokio::time::sleep(self.0.mul_f64(spread)).await;
        self.0 = (2 * self.0).min(Duration::from_secs(10));
    }
}
