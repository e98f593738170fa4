//! The library's sets, as clients see them. The hub's thread has no part in this.

use std::time::{Duration, SystemTime};

use derby_protocol::OfferedSet;
use derby_protocol::wire::{Reason, Refusal};

use super::caller::Caller;
use super::handle::{HubHandle, unblock};
use crate::host::error::BadInput;

/// How often a follower looks at the library, which commands and other machines change too.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A folder's time is coarse on some file systems, so one that is this recent may hide another change.
const SETTLED_AFTER: Duration = Duration::from_secs(3);

impl HubHandle {
    /// Lists the sets that a client may have. One whose blob is missing is left out.
    pub(crate) async fn sets(&self, caller: &Caller) -> Vec<OfferedSet> {
        let library = self.library.clone();
        let is_guest = caller.is_guest();
        unblock(move || library.named_for(is_guest).iter().flat_map(|(name, set)| library.offer(name, set)).collect())
            .await
    }

    /// Waits until a client's sets differ from those that it knows, and returns them.
    pub(crate) async fn other_sets(&self, caller: &Caller, known: &[OfferedSet]) -> Vec<OfferedSet> {
        let is_settled = |time: SystemTime| time.elapsed().is_ok_and(|age| age > SETTLED_AFTER);
        let mut seen = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let library = self.library.clone();
            let changed = unblock(move || library.last_change()).await;
            if changed != seen {
                seen = changed.filter(|&time| is_settled(time));
                let sets = self.sets(caller).await;
                if sets != known {
                    return sets;
                }
            }
        }
    }

    /// Shares a set for the owner, or stops sharing it.
    pub(crate) async fn share(&self, caller: &Caller, name: String, is_shared: bool) -> Result<(), Refusal> {
        if caller.is_guest() {
            return Err(Refusal::new(Reason::Forbidden, "Only the agent's owner may share a data set."));
        }
        let library = self.library.clone();
        unblock(move || library.share(&name, is_shared)).await.map_err(|error| {
            let reason = if error.is::<BadInput>() { Reason::Malformed } else { Reason::Storage };
            Refusal::new(reason, format!("Nothing has changed: {error:#}."))
        })
    }
}
