//! Runs and their events in SQLite, and their blobs in files beside it. No method takes long.

mod blob_folder;
mod blobs;
mod checkpoints;
mod database;
mod error;
mod events;
mod guests;
mod journal;
mod opening;
mod removal;
mod runs;
mod schema;

pub(crate) use self::blob_folder::{BlobDraft, BlobFolder, LEAST_BYTES, read_blob_part};
pub(crate) use self::checkpoints::{CheckpointDraft, StoredCheckpoint};
pub(crate) use self::database::Store;
pub(crate) use self::error::StoreError;
pub(crate) use self::events::{EVENTS_PAGE_BYTES, event_bytes};

pub(crate) use self::runs::{NewRun, StoredRun};
