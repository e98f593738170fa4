//! Reads a user's data set from its files, its folder or its zip.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use derby_files::{ImportOptions, Imported, Importer};
use walkdir::WalkDir;

use super::error::BadInput;

/// How deep a folder is searched, which is enough for torchvision's `data/MNIST/raw/`.
const DEEPEST: usize = 4;

/// Reads all of `paths` as one data set.
pub(crate) fn read(paths: &[PathBuf], options: &ImportOptions) -> Result<Imported, BadInput> {
    let mut importer = Importer::new(options.clone());
    let bad = |error: derby_files::ImportError| BadInput(error.to_string());
    for path in paths {
        let unreadable = |at: &Path, error: io::Error| {
            BadInput(format!("cannot read {at:?}: {error}; give a data set's files, or their folder or zip"))
        };
        let walk = WalkDir::new(path).max_depth(DEEPEST).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let entry = entry.map_err(|error| {
                let at = error.path().unwrap_or(path).to_path_buf();
                unreadable(&at, error.into_io_error().unwrap_or(io::ErrorKind::InvalidInput.into()))
            })?;
            if entry.file_type().is_file() {
                // Folders above the chosen one say nothing about which part is the test.
                let name = entry.path().strip_prefix(path.parent().unwrap_or(path)).unwrap_or(entry.path());
                let file = File::open(entry.path()).map_err(|error| unreadable(entry.path(), error))?;
                importer.add(&name.to_string_lossy().replace('\\', "/"), BufReader::new(file)).map_err(bad)?;
            }
        }
    }
    importer.finish().map_err(bad)
}
