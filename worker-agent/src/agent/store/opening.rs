//! Opens the store, and finishes what an earlier release or a crash has left undone.

use std::collections::VecDeque;
use std::io::Write;
use std::path::Path;

use anyhow::Context;

use super::blob_folder::BlobFolder;
use super::database::Store;
use super::error::Result;
use super::journal::Journal;
use super::schema;
use crate::agent::state_dir::{Lock, StateDir};

impl Store {
    /// Opens the store in a state folder, and creates it if need be.
    pub(crate) fn open(state: &StateDir, lock: Lock) -> anyhow::Result<Self> {
        let path = state.database();
        Self::open_at(&path, lock).with_context(|| format!("cannot use {path:?}"))
    }

    fn open_at(path: &Path, lock: Lock) -> Result<Self> {
        let mut store = Self {
            db: schema::open(path)?,
            journal: Journal::of(path),
            blobs: BlobFolder(path.with_file_name("weights")),
            checkpoints: BlobFolder(path.with_file_name("checkpoints")),
            removed: VecDeque::new(),
            _lock: lock,
        };
        store.blobs.clear_drafts();
        store.checkpoints.clear_drafts();
        store.clear_checkpoints();
        store.move_weights_out()?;
        store.removed = store.column("SELECT id FROM runs WHERE is_removed", [])?.into();
        store.journal.reserve();
        Ok(store)
    }

    /// Moves the weights that schema 1 kept in a table into the folder. It can be cut short at any point, and goes on
    /// at the next start. It needs room for one run's weights at a time.
    fn move_weights_out(&self) -> Result<()> {
        if !self.db.table_exists(None, "weights")? {
            return Ok(());
        }
        for id in self.column::<String>("SELECT DISTINCT run FROM weights", [])? {
            let digest: String = self.db.query_row("SELECT weights FROM runs WHERE id = ?", [&id], |row| row.get(0))?;
            // A file is whole before its first row goes.
            if !self.blobs.0.join(&digest).exists() {
                let mut file = self.blobs.new_file()?;
                let mut select = self.db.prepare("SELECT bytes FROM weights WHERE run = ? ORDER BY part")?;
                for part in select.query_map([&id], |row| row.get::<_, Vec<u8>>(0))? {
                    file.as_file_mut().write_all(&part?)?;
                }
                file.as_file().sync_all()?;
                self.blobs.keep([(file, digest)])?;
            }
            let sql = "DELETE FROM weights WHERE rowid IN (SELECT rowid FROM weights WHERE run = ? ORDER BY part DESC LIMIT 8)";
            while self.db.execute(sql, [&id])? > 0 {}
        }
        Ok(self.db.execute_batch("DROP TABLE weights")?)
    }
}
