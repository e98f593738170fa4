//! Frees the space of removed and expired runs. The hub takes one small step at a time, with others' jobs between.

use std::time::{Duration, Instant};

use derby_protocol::wire::Refusal;
use tokio::time::{sleep, timeout};
use tracing::{error, info};

use super::caller::Caller;
use super::handle::{HubHandle, unblock};
use crate::agent::store::StoreError;

const PRUNE_EVERY: Duration = Duration::from_hours(1);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// How long the answer to a removal waits for its space to be free. A larger run's is freed afterwards.
const REMOVAL_WAIT: Duration = Duration::from_secs(1);

impl HubHandle {
    /// Removes a run that has ended, and waits a moment for its space to be free.
    pub(crate) async fn remove(&self, caller: Caller, id: String) -> Result<(), Refusal> {
        let run = id.clone();
        self.call(move |hub| hub.remove(&caller, &run)).await?;
        // The removal is stored, so a sweep that fails is only tried again.
        let _ = timeout(REMOVAL_WAIT, self.free_id(&id)).await;
        Ok(())
    }

    /// Returns once no removed run has this ID.
    pub(crate) async fn free_id(&self, id: &str) -> Result<(), StoreError> {
        loop {
            let id = id.to_owned();
            if !self.call(move |hub| Ok::<_, StoreError>(hub.store.is_being_removed(&id) && hub.store.sweep()?)).await?
            {
                return Ok(());
            }
        }
    }

    /// Runs for as long as the agent does.
    pub(crate) async fn clean_up(&self) {
        let mut pruned = None::<Instant>;
        let mut trouble = None;
        loop {
            let mut outcome = self.sweep().await;
            if pruned.is_none_or(|pruned| pruned.elapsed() >= PRUNE_EVERY.min(self.limits.keep)) {
                pruned = Some(Instant::now());
                outcome = outcome.and(self.prune_library().await).and(self.prune_runs().await);
            }
            let latest = outcome.err().map(|error| error.to_string());
            latest.iter().filter(|_| latest != trouble).for_each(|latest| error!("{latest}"));
            trouble = latest;
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(&self) -> Result<(), StoreError> {
        while self.call(|hub| hub.store.sweep()).await? {}
        Ok(())
    }

    async fn prune_runs(&self) -> Result<(), StoreError> {
        while let runs @ 1.. = self.call(|hub| hub.store.prune(hub.limits.keep)).await? {
            info!(runs, "removed runs that were past their retention");
            self.sweep().await?;
        }
        Ok(())
    }

    /// Deletes the library's unused blobs. An upload that has left the library no longer counts toward a quota.
    async fn prune_library(&self) -> Result<(), StoreError> {
        let library = self.library.clone();
        let keep = self.limits.keep;
        unblock(move || library.prune(keep)).await;
        self.forget_if_gone(self.call(|hub| hub.store.uploads()).await?).await
    }
}
