//! Blobs on their way in and out. They are hashed, read and written beside the hub's thread, which only keeps the
//! books.

use std::sync::Arc;

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use derby_protocol::{Event, EventKind};
use tempfile::NamedTempFile;

use super::caller::Caller;
use super::handle::{HubHandle, unblock};
use super::reports::Drafts;
use super::state::Reservation;
use crate::agent::store::{self, CheckpointDraft, StoreError};
use crate::host::blob::{self, Assembly};
use crate::host::library::{Allowance, Library};
use crate::host::runner::Report;

/// The blob that one client is sending.
#[derive(Default)]
pub(crate) struct Upload {
    assembly: Assembly<NamedTempFile>,
    reservation: Option<Arc<Reservation>>,
}

impl HubHandle {
    /// Takes the next part of a client's blob, and returns the first part that is lacking. After a refusal a small
    /// upload starts again.
    pub(crate) async fn upload(&self, caller: &Caller, upload: &mut Upload, part: BlobPart) -> Result<usize, Refusal> {
        let Upload { mut assembly, mut reservation } = std::mem::take(upload);
        let guest = caller.is_guest().then(|| caller.client.clone());
        let partial = guest.as_ref().and_then(|guest| Library::partial_name(guest, &part));
        if let Some(guest) = guest.clone().filter(|_| part.part == 0) {
            reservation = None;
            let bytes = blob::bytes_of(part.parts);
            match &partial {
                Some(partial) => self.reserve_partial(&guest, partial, &part).await?,
                None => reservation = Some(self.call(move |hub| hub.reserve_upload(guest, bytes)).await?),
            }
        }
        let library = self.library.clone();
        let digest = part.digest.clone();
        let is_hidden = self.is_hidden(caller, &digest).await;
        let library_bytes = 1_000_000 * u64::from(self.limits.max_library);
        let allowance = Allowance { library_bytes, guest: guest.clone(), must_send_all: is_hidden };
        let (received, assembly) = unblock(move || {
            let size = |next| (next == part.parts).then(|| library.size(&part.digest).unwrap_or_default());
            (library.receive(&mut assembly, &part, &allowance).map(|next| (next, size(next))), assembly)
        })
        .await;
        if let Some(partial) = partial.filter(|_| !matches!(received, Ok((_, None)))) {
            self.forget_if_gone(vec![partial]).await?;
        }
        let (next, stored) = received?;
        match (stored, guest) {
            (None, _) => *upload = Upload { assembly, reservation },
            // The owner keeps that set anyway, so it takes none of the guest's quota.
            (Some(_), Some(guest)) if is_hidden => self.call(|hub| _ = hub.own_copies.insert((guest, digest))).await,
            (Some(bytes), Some(guest)) => self.call(move |hub| hub.store.note_upload(&guest, &digest, bytes)).await?,
            (Some(_), None) => {}
        }
        Ok(next)
    }

    /// Counts a guest's large upload toward its quota for as long as any of it is on the disk. If there is no room,
    /// uploads that were given up make way.
    async fn reserve_partial(&self, guest: &str, partial: &str, part: &BlobPart) -> Result<(), Refusal> {
        let reserve = || {
            let [guest, partial] = [guest, partial].map(str::to_owned);
            let bytes = blob::bytes_of(part.parts);
            self.call(move |hub| hub.reserve_partial(&guest, &partial, bytes))
        };
        if reserve().await.is_ok() {
            return Ok(());
        }
        let library = self.library.clone();
        let sender = guest.to_owned();
        let part = part.clone();
        unblock(move || library.clear_partials(&sender, &part)).await;
        self.forget_if_gone(self.call(|hub| hub.store.uploads()).await?).await?;
        reserve().await
    }

    /// Stops counting those of these uploads toward a quota that have left the library.
    pub(super) async fn forget_if_gone(&self, mut uploads: Vec<String>) -> Result<(), StoreError> {
        let library = self.library.clone();
        let gone = unblock(move || {
            uploads.retain(|file| !library.holds(file));
            uploads
        });
        for file in gone.await {
            self.call(move |hub| hub.store.forget_upload(&file)).await?;
        }
        Ok(())
    }

    /// Returns one part of a blob, unless it is a set that is kept from this client.
    pub(crate) async fn fetch_for(&self, caller: &Caller, digest: String, part: usize) -> Result<BlobPart, Refusal> {
        if self.is_hidden(caller, &digest).await {
            let message = "The agent's owner does not share this data set. Ask them to, or load its files here.";
            return Err(Refusal::new(Reason::Forbidden, message).for_blob(digest));
        }
        self.fetch(digest, part).await
    }

    /// Says whether a blob is a set of the owner's that this client may not have.
    pub(super) async fn is_hidden(&self, caller: &Caller, digest: &str) -> bool {
        let library = self.library.clone();
        let copy = (caller.client.clone(), digest.to_owned());
        let digest = digest.to_owned();
        caller.is_guest()
            && unblock(move || library.private_name(&digest).is_some()).await
            && self.call(move |hub| !hub.own_copies.contains(&copy)).await
    }

    /// Returns one part of a blob in the library, or of one that a run has.
    pub(crate) async fn fetch(&self, digest: String, part: usize) -> Result<BlobPart, Refusal> {
        let library = self.library.clone();
        let wanted = digest.clone();
        if let Some(part) = unblock(move || library.part(&wanted, part)).await {
            return Ok(part);
        }
        let wanted = digest.clone();
        let path = self.call(move |hub| hub.store.blob_path(&wanted)).await;
        unblock(move || {
            let part = path.and_then(|path| store::read_blob_part(&path, &digest, part));
            part.map_err(|error| error.0.for_blob(digest))
        })
        .await
    }

    /// Records a node's report, once its blobs are on the disk. A checkpoint or an interruption counts only if
    /// `attempt` is still the run's own.
    pub(crate) async fn report(&self, node: &str, attempt: &str, report: Report) {
        let Report { run, events, blob, checkpoint, interruption } = report;
        if !events.is_empty() {
            self.report_events(node.into(), run.clone(), events, blob).await;
        }
        let [node, attempt] = [node, attempt].map(str::to_owned);
        if let Some(bytes) = checkpoint {
            let folder = self.checkpoints.clone();
            let draft = unblock(move || CheckpointDraft::write(&folder, &bytes)).await.map_err(Refusal::from);
            self.call(move |hub| hub.is_current(&node, &run, &attempt).then(|| hub.keep_checkpoint(&run, draft))).await;
        } else if let Some(interruption) = interruption {
            self.call(move |hub| {
                if hub.is_current(&node, &run, &attempt) {
                    hub.end_attempt(&run, interruption.crash);
                    hub.schedule();
                }
            })
            .await;
        }
    }

    async fn report_events(&self, node: String, run: String, events: Vec<Event>, blob: Option<Vec<u8>>) {
        let folder = self.blobs.clone();
        let drafts = match (blob, events.last().map(|event| &event.kind)) {
            (Some(bytes), Some(EventKind::Snapshots(named))) => {
                let count = named.snapshots.len();
                Drafts::Snapshots(unblock(move || folder.draft_snapshots(&bytes, count)).await.unwrap_or_default())
            }
            (Some(bytes), _) => Drafts::One(unblock(move || folder.draft(&bytes)).await.map_err(StoreError::from)),
            (None, _) => Drafts::None,
        };
        self.call(move |hub| hub.report(&node, &run, events, drafts)).await;
    }
}
