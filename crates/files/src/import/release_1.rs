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
        Self(SetImporter::within(Bounds::RELEASE_1, options, Default::default()))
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

#[cfg(test)]
mod tests {
    use derby_dataset::Pack;

    use super::*;

    fn import(side: u8, highest_label: u16) -> Result<Imported, String> {
        let images = [&[0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, side, 0, 0, 0, side], &*vec![9; 2 * usize::from(side).pow(2)]];
        let labels = [&[0, 0, 0x0B, 1, 0, 0, 0, 2, 0, 0][..], &highest_label.to_be_bytes()];
        let mut importer = Importer::default();
        let added =
            importer.add("x", Cursor::new(images.concat())).and(importer.add("y", Cursor::new(labels.concat())));
        added.and_then(|()| importer.finish()).map_err(|error| error.to_string())
    }

    #[test]
    fn it_gives_only_what_a_pack_can_read() {
        assert_eq!(Pack::read(&import(28, 255).unwrap().pack).unwrap().size().classes, 256);
        assert!(import(32, 255).err().unwrap().contains("use grey images of 28×28"));
        assert!(import(28, 256).err().unwrap().contains("from 0 to 255"));
    }
}
