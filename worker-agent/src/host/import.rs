//! Reads a user's data set from its files, its folder or its archive.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use derby_files::{AssembledSet, ImportError, ImportOptions, SetImporter, Summary, Switch, is_named_as_picture};
use tempfile::{NamedTempFile, SpooledTempFile};
use walkdir::{DirEntry, WalkDir};

use super::blob;
use super::error::BadInput;
use super::library::Library;

/// Decoded pictures go to the disk once they have this many bytes, so that memory does not grow with their number.
const PICTURE_MEMORY: usize = 1 << 20;

/// A set that has been read. If it is large, its images are in a temporary file beside the library.
pub(crate) type ReadSet = AssembledSet<SpooledTempFile>;

/// Says how many of the files' bytes have been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub done: u64,
    pub total: u64,
    pub files: u64,
}

/// Reads all of `paths` as one data set, and tells `show` how far it is.
pub(crate) fn read(
    paths: &[PathBuf],
    options: &ImportOptions,
    library: &Library,
    show: &dyn Fn(Progress),
) -> Result<ReadSet, BadInput> {
    let scratch = |memory| SpooledTempFile::new_in(memory, library.scratch_folder());
    let for_arrays = scratch(blob::set_memory().try_into().unwrap_or(usize::MAX));
    let mut importer = SetImporter::on_disk(options.clone(), for_arrays, scratch(PICTURE_MEMORY));
    // The folders are walked twice, since a list of their files would grow with them.
    let mut progress = Progress::default();
    for entry in paths.iter().flat_map(|path| files_in(path)) {
        progress.files += 1;
        progress.total += entry?.metadata().map_or(0, |metadata| metadata.len());
    }
    for path in paths {
        let mut add = |at: &Path| {
            // Folders above the chosen one say nothing about which part is the test.
            let name = at.strip_prefix(path.parent().unwrap_or(path)).unwrap_or(at);
            let file = File::open(at).map_err(|error| unreadable(at, &error))?;
            let end = (progress.done + file.metadata().map_or(0, |metadata| metadata.len())).min(progress.total);
            let file = BufReader::new(Counted { file, progress, start: progress.done, position: 0, end, show });
            progress.done = end;
            importer.add(&name.to_string_lossy().replace('\\', "/"), file).map_err(with_flag)
        };
        // The order of pictures changes nothing. That of the few other files decides which of two copies is named.
        let mut others = Vec::new();
        for entry in files_in(path) {
            let at = entry?.into_path();
            match is_named_as_picture(&at.to_string_lossy()) {
                true => add(&at)?,
                false => others.push(at),
            }
        }
        others.sort();
        others.iter().try_for_each(|at| add(at))?;
    }
    show(Progress { done: progress.total, ..progress });
    importer.assemble().map_err(with_flag)
}

/// Lists a file, or the files at any depth of a folder but for hidden ones.
fn files_in(path: &Path) -> impl Iterator<Item = Result<DirEntry, BadInput>> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_shown).filter_map(move |entry| match entry {
        Ok(entry) => entry.file_type().is_file().then_some(Ok(entry)),
        // All that such a link leads to is listed anyway.
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => {
            let invalid = io::ErrorKind::InvalidInput.into();
            Some(Err(unreadable(error.path().unwrap_or(path), error.io_error().unwrap_or(&invalid))))
        }
    })
}

fn unreadable(path: &Path, error: &io::Error) -> BadInput {
    BadInput(format!("cannot read {path:?}: {error}; give a data set's files, or their folder or archive"))
}

/// Adds the flag of the switch that a message asks for.
fn with_flag(error: ImportError) -> BadInput {
    BadInput(match error.switch() {
        Some(Switch::Size) => format!("{error} (--size N)"),
        Some(Switch::SkipDamaged) => format!("{error} (--skip-damaged)"),
        Some(Switch::LabelColumn) => format!("{error} (--label-column COLUMN)"),
        None => error.to_string(),
    })
}

/// Reports what is read of a file, which lies from `start` to `end` among all the files' bytes.
struct Counted<'a> {
    file: File,
    progress: Progress,
    start: u64,
    position: u64,
    end: u64,
    show: &'a dyn Fn(Progress),
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        // An archive's index lies at its end, and looking there is no progress.
        let next = self.start + self.position;
        self.position += read as u64;
        if next <= self.progress.done + (self.end - self.start) / 10 && next + read as u64 > self.progress.done {
            self.progress.done = self.end.min(next + read as u64);
            (self.show)(self.progress);
        }
        Ok(read)
    }
}

impl Seek for Counted<'_> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.file.seek(place).inspect(|&position| self.position = position)
    }
}

/// Writes a set's blob to a draft in the library.
pub(crate) fn write(set: ReadSet, library: &Library) -> Result<(Summary, NamedTempFile)> {
    let draft = library.draft()?;
    let written = set.write(&mut BufWriter::with_capacity(1 << 20, draft.as_file()));
    let folder = library.scratch_folder();
    Ok((written.with_context(|| format!("cannot write in {folder:?}, which --state-dir moves"))?, draft))
}
