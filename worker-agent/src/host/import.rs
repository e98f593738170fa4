//! Reads a user's data set from its files, its folder or its archive.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use derby_files::{AssembledSet, ImportOptions, SetImporter, Summary};
use tempfile::{NamedTempFile, SpooledTempFile};
use walkdir::WalkDir;

use super::blob;
use super::error::BadInput;
use super::library::Library;

/// How deep a folder is searched, which is enough for torchvision's `data/MNIST/raw/`.
const DEEPEST: usize = 4;

/// The reading of a file of this many bytes is announced, since it takes a while.
const SLOW_BYTES: u64 = 1_000_000_000;

/// A set that has been read. If it is large, its images are in a temporary file beside the library.
pub(crate) type ReadSet = AssembledSet<SpooledTempFile>;

/// Reads all of `paths` as one data set. `notify` gets what a waiting user should know.
pub(crate) fn read(
    paths: &[PathBuf],
    options: &ImportOptions,
    library: &Library,
    notify: fn(&str),
) -> Result<ReadSet, BadInput> {
    let scratch =
        SpooledTempFile::new_in(blob::set_memory().try_into().unwrap_or(usize::MAX), library.scratch_folder());
    let mut importer = SetImporter::on_disk(options.clone(), scratch);
    let bad = |error: derby_files::ImportError| BadInput(error.to_string());
    for path in paths {
        let unreadable = |at: &Path, error: io::Error| {
            BadInput(format!("cannot read {at:?}: {error}; give a data set's files, or their folder or archive"))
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
                if let Ok(bytes @ SLOW_BYTES..) = file.metadata().map(|metadata| metadata.len()) {
                    notify(&format!("Reading {name:?}, {:.1} GB", bytes as f64 / 1e9));
                }
                importer.add(&name.to_string_lossy().replace('\\', "/"), BufReader::new(file)).map_err(bad)?;
            }
        }
    }
    importer.assemble().map_err(bad)
}

/// Writes a set's blob to a draft in the library.
pub(crate) fn write(set: ReadSet, library: &Library) -> Result<(Summary, NamedTempFile)> {
    let draft = library.draft()?;
    let written = set.write(&mut BufWriter::with_capacity(1 << 20, draft.as_file()));
    let folder = library.scratch_folder();
    Ok((written.with_context(|| format!("cannot write in {folder:?}, which --state-dir moves"))?, draft))
}
