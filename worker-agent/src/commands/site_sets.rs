//! The data sets of a static site.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use derby_protocol::OfferedSet;
use derby_spec::Source;

use crate::host::error::BadInput;
use crate::host::library::Library;

/// Static hosts limit a file's size, some of them to 25 MB.
const PIECE_BYTES: u64 = 8 << 20;

/// The page takes no larger set.
const MOST_BYTES: u64 = 1_000_000_000;

/// Finds the sets that `--data` names. MNIST is in every site.
pub(super) fn find(names: &[String], library: &Library) -> Result<Vec<(String, Source)>> {
    let mut sets = Vec::<(String, Source)>::new();
    for name in names.iter().map(|name| name.to_lowercase()).filter(|name| name != "mnist") {
        let source = library.added(&name)?;
        if library.offer(&name, &source)?.bytes > MOST_BYTES {
            bail!(BadInput(format!(
                "{name} is over a browser's limit of 1 GB; add a part of it, or use a smaller --size"
            )));
        }
        if sets.iter().all(|(known, _)| *known != name) {
            sets.push((name, source));
        }
    }
    Ok(sets)
}

/// Writes a set's blob in pieces, and returns its entry for the catalogue.
pub(super) fn write(
    (name, source): &(String, Source),
    library: &Library,
    write_file: impl Fn(&str, &[u8]) -> Result<()>,
) -> Result<OfferedSet> {
    let mut set = library.offer(name, source)?;
    set.shared = true;
    let blob = library.open_verified(&source.digest)?;
    for index in 0..set.bytes.div_ceil(PIECE_BYTES) {
        let mut piece = Vec::new();
        (&blob).take(PIECE_BYTES).read_to_end(&mut piece)?;
        let url = format!("set-{:.12}-{index:03}.bin", source.digest);
        write_file(&url, &piece)?;
        set.pieces.push(url);
    }
    Ok(set)
}

/// Deletes the pieces of the sets that the site has no more. Whoever takes a set out wants it off the web.
pub(super) fn withdraw(earlier: &[OfferedSet], present: &[OfferedSet], folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_in = |sets: &[OfferedSet]| sets.iter().flat_map(|set| &set.pieces).any(|url| entry.file_name() == **url);
        if is_in(earlier) && !is_in(present) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
