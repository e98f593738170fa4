//! Large blobs while they arrive. Unlike a draft, what has come of one outlives its connection and its process.
//!
//! A partial blob only grows, one part at a time under a lock, so several senders of one blob help each other. It is
//! checked against its digest when it is whole. Only a guest has one to itself, since it counts toward that guest's quota.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use derby_protocol::wire::{BlobPart, Refusal};
use derby_spec::is_digest;

use super::verified;
use crate::host::{blob, files};

/// What a partial blob's name starts with. Like other temporary files, it goes after a day without change.
const PREFIX: &str = ".tmp-partial-";

/// A blob of fewer parts is simply sent again.
const LEAST_PARTS: usize = 32;

/// A partial blob that has not grown for this long gives way to one that needs its room.
const STALE_AFTER: Duration = Duration::from_mins(10);

pub(super) fn is_partial(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Returns the name under which this part's blob is collected, if it is one that can be resumed.
pub(super) fn name_of(part: &BlobPart, guest: Option<&str>) -> Option<String> {
    let name = || format!("{PREFIX}{}-{}{}", part.digest, part.parts, guest.map(ending).unwrap_or_default());
    (part.parts >= LEAST_PARTS && is_digest(&part.digest)).then(name)
}

fn ending(guest: &str) -> String {
    format!("-{guest:.32}")
}

/// Deletes the partial blobs that have stalled, and all of `guest`'s, except the one called `kept`.
pub(super) fn clear(folder: &Path, guest: Option<&str>, kept: Option<&str>) {
    for (name, metadata) in files::list(folder).filter(|(name, _)| is_partial(name) && Some(&**name) != kept) {
        if files::idle_time(&metadata) > STALE_AFTER || guest.is_some_and(|guest| name.ends_with(&ending(guest))) {
            let _ = fs::remove_file(folder.join(name));
        }
    }
}

/// Adds a part to the partial blob at `path`, and returns the first part that is lacking. With none lacking, the blob
/// is now at `whole`. With `must_send_all`, it is no help that the blob is there already.
pub(super) fn add(path: &Path, whole: &Path, part: &BlobPart, must_send_all: bool) -> Result<usize, Refusal> {
    let is_there = || !must_send_all && whole.exists();
    let is_last = part.part == part.parts - 1;
    let bytes = part.bytes().filter(|bytes| is_last || bytes.len() == BlobPart::BYTES);
    let bytes = bytes.ok_or_else(|| blob::malformed("has a part that is not base64 of 256 KiB"))?;
    if is_there() {
        let _ = fs::remove_file(path);
        return Ok(part.parts);
    }
    let mut options = File::options();
    let opened = options.read(true).write(true).create(part.part == 0).truncate(false).open(path);
    let file = match opened {
        Err(_) if is_there() => return Ok(part.parts),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(blob::malformed("has a part out of order"));
        }
        opened => opened.map_err(blob::cannot_store)?,
    };
    // Some file systems have no locks. Senders of one blob still write the same bytes to the same places.
    let _ = file.lock();
    if is_there() {
        // Another sender has finished meanwhile.
        let _ = fs::remove_file(path);
        return Ok(part.parts);
    }
    // A crash may have left half a part, or all parts unchecked. So the last is always asked for.
    let held = file.metadata().map_err(blob::cannot_store)?.len() / BlobPart::BYTES as u64;
    let lacking = (held as usize).min(part.parts - 1);
    if part.part != lacking {
        return if part.part < lacking { Ok(lacking) } else { Err(blob::malformed("has a part out of order")) };
    }
    write_at(&file, blob::bytes_of(part.part), &bytes).map_err(blob::cannot_store)?;
    if is_last && !keep(&file, path, whole, &part.digest).map_err(blob::cannot_store)? {
        return Err(blob::malformed("does not match its digest"));
    }
    Ok(lacking + 1)
}

fn write_at(mut file: &File, place: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(place)).and_then(|_| file.write_all(bytes))
}

/// Moves a blob that has all its parts to its place, or deletes it and returns false if it does not match its digest.
fn keep(mut file: &File, path: &Path, whole: &Path, digest: &str) -> io::Result<bool> {
    file.sync_all()?;
    file.rewind()?;
    if !blob::matches(file, digest)? {
        return fs::remove_file(path).map(|()| false);
    }
    fs::rename(path, whole)?;
    verified::note(whole, file);
    Ok(true)
}
