//! The store's parts, and the helpers that its queries share.

use std::collections::VecDeque;
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::types::FromSql;
use rusqlite::{Connection, Params};

use super::blob_folder::BlobFolder;
use super::error::Result;
use super::journal::Journal;
use crate::agent::state_dir::Lock;

/// An agent's runs, on disk. Its methods are in the files beside this one, by subject.
pub(crate) struct Store {
    pub(super) db: Connection,
    pub(super) journal: Journal,
    pub(super) blobs: BlobFolder,
    pub(super) checkpoints: BlobFolder,
    /// The hidden runs, whose rows have yet to go.
    pub(super) removed: VecDeque<String>,
    pub(super) _lock: Lock,
}

impl Store {
    /// Returns the first column of a query's rows.
    pub(super) fn column<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// Says whether this ID still belongs to a hidden run.
    pub(crate) fn is_being_removed(&self, id: &str) -> bool {
        self.removed.iter().any(|removed| removed == id)
    }
}

/// Takes rows, which come with their sizes, until they have `most_bytes` together.
pub(super) fn page<T>(
    mut rows: impl Iterator<Item = rusqlite::Result<(T, usize)>>,
    most_bytes: usize,
) -> Result<Vec<T>> {
    let mut page = Vec::new();
    let mut bytes = 0;
    while bytes < most_bytes
        && let Some((row, size)) = rows.next().transpose()?
    {
        page.push(row);
        bytes += size;
    }
    Ok(page)
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
