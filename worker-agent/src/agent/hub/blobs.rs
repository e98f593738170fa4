//! Blobs on their way in and out. They are hashed, read and written beside the hub's thread, which only keeps the
//! books.

use std::sync::Arc;

use derby_protocol::wire::{BlobPart, Refusal};
use tempfile::NamedTempFile;

use super::caller::Caller;
use super::handle::{HubHandle, unblock};
use super::state::Reservation;
use crate::agent::store::{self, StoreError};
use crate::host::blob::{self, Assembly};
use crate::host::library::Allowance;
use crate::host::runner::Report;

/// The blob that one client is sending.
#[derive(Default)]
pub(crate) struct Upload {
    assembly: Assembly<NamedTempFile>,
    reservation: Option<Arc<Reservation>>,
}

impl HubHandle {
    /// Takes the next part of a client's blob, and returns the first part that is lacking. After a refusal the upload
    /// starts again.
    pub(crate) async fn upload(&self, caller: &Caller, upload: &mut Upload, part: BlobPart) -> Result<usize, Refusal> {
        let Upload { mut assembly, mut reservation } = std::mem::take(upload);
        if part.part == 0 && caller.is_guest() {
            drop(reservation);
            let client = caller.client.clone();
            let bytes = blob::bytes_of(part.parts);
            reservation = Some(self.call(move |hub| hub.reserve_upload(client, bytes)).await?);
        }
        let library = self.library.clone();
        let digest = part.digest.clone();
        // What a guest left behind would count toward no quota.
        let allowance =
            Allowance { library_bytes: 1_000_000 * u64::from(self.limits.max_library), may_resume: !caller.is_guest() };
        let (received, assembly) = unblock(move || {
            let size = |next| (next == part.parts).then(|| library.size(&part.digest).unwrap_or_default());
            (library.receive(&mut assembly, &part, allowance).map(|next| (next, size(next))), assembly)
        })
        .await;
        let (next, stored) = received?;
        match (stored, reservation) {
            (None, reservation) => *upload = Upload { assembly, reservation },
            (Some(bytes), Some(reservation)) => {
                self.call(move |hub| hub.store.note_upload(&reservation.client, &digest, bytes)).await?
            }
            (Some(_), None) => {}
        }
        Ok(next)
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

    /// Records a node's report, once its blob is on the disk.
    pub(crate) async fn report(&self, node: &str, report: Report) {
        let Report { run, events, blob } = report;
        let folder = self.blobs.clone();
        let node = node.to_owned();
        let draft = match blob {
            Some(bytes) => Some(unblock(move || folder.draft(&bytes)).await.map_err(StoreError::from)),
            None => None,
        };
        self.call(move |hub| hub.report(&node, &run, events, draft)).await;
    }
}
