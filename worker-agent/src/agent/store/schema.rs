//! Opens the database, and brings one from an earlier release up to date.

use std::path::Path;

use derby_protocol::wire::{Reason, Refusal};
use rusqlite::Connection;

use super::error::{Result, StoreError};
use super::journal::RESERVED_BYTES;

/// The migrations, each of which takes the schema from its index to the next version. A released one never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("schema-1.sql"),
    include_str!("schema-2.sql"),
    include_str!("schema-3.sql"),
    include_str!("schema-4.sql"),
    include_str!("schema-5.sql"),
];

pub(super) fn open(path: &Path) -> Result<Connection> {
    let mut db = Connection::open(path)?;
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() {
        let message =
            format!("its schema {version} is from a newer Digit Derby; upgrade, or choose another --state-dir");
        return Err(StoreError(Refusal::new(Reason::Storage, message)));
    }
    // A rollback journal, because WAL needs shared memory, which a network file system lacks.
    db.execute_batch("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
    db.pragma_update(None, "journal_size_limit", RESERVED_BYTES)?;
    if version == 0 {
        db.pragma_update(None, "auto_vacuum", "FULL")?;
    }
    for (from, migration) in MIGRATIONS.iter().enumerate().skip(version) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", from + 1)?;
        transaction.commit()?;
    }
    Ok(db)
}
