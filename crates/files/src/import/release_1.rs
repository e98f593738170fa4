//! Release 1's importer, which takes only what version 1 can hold. Nothing in the product uses it.

use std::io::{Cursor, Read, Seek};

use super::bounds::Bounds;
use super::error::ImportError;
use super::importer::SetImporter;
use super::options::ImportOptions;
use super::summary::Imported;

/// Takes files of 28×28 grey images in any order, and then puts them together.
pub struct Importer(SetImporter<Cursor<Vec<u8>>>);

impl Default for Importer {
    fn default() -> Self {
        Self::new(ImportOptions::default())
    }
}

impl Importer {
    /// Makes an importer that has no files yet.
    pub fn new(options: ImportOptions) -> Self {
        Self(SetImporter::within(Bounds::RELEASE_1, options, Cursor::default()))
    }

    /// Reads one file or archive. `name` is for messages, and may have the folders below the one that the user chose.
    pub fn add(&mut self, name: &str, file: impl Read + Seek) -> Result<(), ImportError> {
        self.0.add(name, file)
    }

    /// Puts the files together as one set, with a training part and a test part.
    pub fn finish(self) -> Result<Imported, ImportError> {
        self.0.finish()
    }
}
