//! Writes a file whole or not at all, so that a crash or a full disk never harms what was there.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::{Builder, NamedTempFile};

use super::error::BadInput;
use super::platform;

/// Who may read a file. Outside Unix, the folder decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    Owner,
    Anyone,
}

/// Finds out before the work, and not after it, that its result could not be written.
pub(crate) fn check_output(path: &Path, flag: &str) -> Result<(), BadInput> {
    check_writable(path).map_err(|error| {
        BadInput(format!("cannot write {path:?}: {error}; give {flag} a file in a folder that you can write to"))
    })
}

/// Writes a result that may have taken hours. If `path` fails after all, the result goes to the temporary folder.
pub(crate) fn save_result(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let Err(error) = replace(path, Readers::Anyone, bytes) else { return Ok(()) };
    let name = path.file_name().unwrap_or_default().display();
    let spare = std::env::temp_dir().join(format!("digit-derby-{}-{name}", std::process::id()));
    create_if_missing(&spare, Readers::Owner, bytes)
        .with_context(|| format!("cannot write {path:?} ({error}), nor {spare:?}"))?;
    bail!("cannot write {path:?}: {error}; it is in {spare:?} instead")
}

/// Says what mends a failure to read or write in the state folder, as a clause.
pub(crate) fn cure(error: &io::Error) -> &'static str {
    match error.kind() {
        _ if platform::is_out_of_files(error) => "raise the limit on open files (`ulimit -n`)",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or choose another --state-dir",
        ErrorKind::FileTooLarge => "raise the limit on a file's size (`ulimit -f`), or choose another --state-dir",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "make the state folder writable, or choose another --state-dir"
        }
        _ => "check the state folder's disk and `ulimit -n`, or choose another --state-dir",
    }
}

/// Describes a failure to write in the state folder, with its cure.
pub(crate) fn cannot_write(path: &Path, error: io::Error) -> anyhow::Error {
    let cure = cure(&error);
    anyhow::Error::from(error).context(format!("cannot write {path:?}; {cure}"))
}

fn check_writable(path: &Path) -> io::Result<()> {
    if path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
        return Err(ErrorKind::IsADirectory.into());
    }
    if is_special(path) { Ok(()) } else { draft(&resolved(path), Readers::Owner, &[]).map(drop) }
}

/// Writes a file whole or not at all, in place of what was there.
pub(crate) fn replace(path: &Path, readers: Readers, bytes: &[u8]) -> io::Result<()> {
    if is_special(path) {
        return std::fs::write(path, bytes);
    }
    let path = resolved(path);
    draft(&path, readers, bytes)?.persist(path).map(drop).map_err(|error| error.error)
}

/// Does the same for a file that is written again and again. What a kill leaves of a draft is named after the file.
pub(crate) fn replace_again(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_special(path) {
        return std::fs::write(path, bytes);
    }
    let path = resolved(path);
    let prefix = draft_prefix(&path);
    let mut builder = Builder::new();
    builder.prefix(&prefix);
    named_draft(builder, &path, Readers::Anyone, bytes)?.persist(path).map(drop).map_err(|error| error.error)
}

/// Removes the drafts that [`replace_again`] has left.
pub(crate) fn remove_drafts_of(path: &Path) {
    let path = resolved(path);
    let prefix = draft_prefix(&path);
    let folder = path.parent().unwrap_or(&path);
    for (name, _) in list(folder).filter(|(name, _)| name.starts_with(&prefix)) {
        let _ = std::fs::remove_file(folder.join(name));
    }
}

fn draft_prefix(path: &Path) -> String {
    // A file's own name may be as long as a name can be.
    format!(".draft-{:08x}-", crc32c::crc32c(path.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// Says whether two paths lead to one file, which need not be there yet.
pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    resolved(one) == resolved(other)
}

/// Leaves a file that is already there as it is.
pub(crate) fn create_if_missing(path: &Path, readers: Readers, bytes: &[u8]) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    match draft(path, readers, bytes)?.persist_noclobber(path) {
        Err(error) if error.error.kind() != ErrorKind::AlreadyExists => Err(error.error),
        _ => Ok(()),
    }
}

/// Says whether a path is a pipe or a device, such as `/dev/null`, which is written to and never replaced.
fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file())
}

/// Follows links, so that a link keeps pointing at the new contents.
fn resolved(path: &Path) -> PathBuf {
    let in_its_folder = || {
        let whole = std::path::absolute(path).ok()?;
        Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?))
    };
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned())
}

fn draft(path: &Path, readers: Readers, bytes: &[u8]) -> io::Result<NamedTempFile> {
    named_draft(Builder::new(), path, readers, bytes)
}

fn named_draft(mut builder: Builder, path: &Path, readers: Readers, bytes: &[u8]) -> io::Result<NamedTempFile> {
    if readers == Readers::Anyone {
        platform::let_anyone_read(&mut builder);
    }
    // The library's own message would name the temporary file, which the user never asked for.
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path)).map_err(|error| io::Error::from(error.kind()))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Reads a whole file, unless it has more than `most` bytes.
pub(crate) fn read_within(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", most >> 20)));
    }
    Ok(bytes)
}

/// Returns the folder that holds all state where no `--state-dir` is given, if this user has a data folder.
pub(crate) fn default_state_root() -> Option<PathBuf> {
    dirs::data_local_dir().map(|data| data.join("digit-derby"))
}

/// Creates a folder of state, and those above it, for this user alone.
pub(crate) fn create_private_folder(path: &Path) -> anyhow::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    platform::keep_private(&mut builder);
    builder.recursive(true).create(path).with_context(|| format!("cannot create {path:?}; choose another --state-dir"))
}

/// Lists the names in a folder, each with what it is. A folder that cannot be read has none.
pub(crate) fn list(folder: &Path) -> impl Iterator<Item = (String, Metadata)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().metadata().ok()?)))
}

/// Returns the time since a file was last changed.
pub(crate) fn idle_time(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|changed| changed.elapsed().ok()).unwrap_or_default()
}
