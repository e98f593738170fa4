//! Keeps room on the disk for the rollback journal.
//!
//! Even a deletion writes to the journal first. So its file stays between transactions, at a size that takes a
//! cancel, a pause or one step of a removal, and those work when the disk has no byte to spare.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) const RESERVED_BYTES: u64 = 2 << 20;

pub(super) struct Journal {
    database: PathBuf,
    /// The length that the file is known to have.
    reserved: u64,
}

impl Journal {
    pub(super) fn of(database: &Path) -> Self {
        Self { database: database.to_owned(), reserved: 0 }
    }

    /// Reserves the journal's room. Call it between transactions. It takes what room there is, and tries for the rest
    /// at the next call.
    pub(super) fn reserve(&mut self) {
        if self.reserved < RESERVED_BYTES {
            let _ = self.extend();
        }
    }

    fn extend(&mut self) -> io::Result<()> {
        // A journal holds each page of the database at most once.
        let wanted = (self.database.metadata()?.len() + (16 << 10)).next_multiple_of(32 << 10).min(RESERVED_BYTES);
        if self.reserved < wanted {
            let mut path = self.database.clone().into_os_string();
            path.push("-journal");
            // SQLite ignores a journal that starts with zeros.
            let mut file = File::options().append(true).create(true).open(path)?;
            let missing = wanted.saturating_sub(file.metadata()?.len());
            io::copy(&mut io::repeat(0).take(missing), &mut file)?;
            self.reserved = wanted;
        }
        Ok(())
    }
}
