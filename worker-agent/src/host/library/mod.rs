//! Users' data sets and first weights: `<state dir>/library.v1/`, which all machines that share the folder share.
//!
//! Each blob is a file named by its digest. `NAME.json` names a data set, and keeps its blob for good.

mod drafts;
mod partials;
mod sharing;
mod uploads;
mod verified;

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use derby_dataset::blob::{Details, SetReader};
use derby_protocol::wire::{BlobPart, Refusal};
use derby_spec::limits::Limits;
use derby_spec::{Source, Spec, is_digest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

pub(crate) use self::uploads::Allowance;
use crate::host::blob::{self, Assembly};
use crate::host::error::BadInput;
use crate::host::json_file::JsonFile;
use crate::host::{files, machine, platform};

/// A machine's name has no dot, so no machine's folder is called this.
const FOLDER: &str = "library.v1";

/// The newest version of the files that name data sets. Each has the version of its set's blob.
const NAME_VERSION: u32 = 2;

/// What a name's file holds.
#[derive(Serialize, Deserialize)]
struct Named {
    #[serde(flatten)]
    source: Source,
    /// A version 1 blob has no room for these. Beside a later one, they count instead of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<Details>,
}

/// The folder of data sets and first weights.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Library(PathBuf);

impl Library {
    /// How long an unnamed blob is kept where no agent runs.
    pub(crate) const KEEP: Duration = Duration::from_hours(90 * 24);

    /// Finds the library under `root`, or else in the user's data folder. Without a data folder it is empty, and cannot
    /// be written to.
    pub(crate) fn locate(root: Option<PathBuf>) -> Self {
        Self(root.or_else(files::default_state_root).map_or_else(|| platform::NOWHERE.into(), |root| root.join(FOLDER)))
    }

    /// Says whether a blob is here, and marks it as used.
    pub(crate) fn has(&self, digest: &str) -> bool {
        self.open(digest).is_ok()
    }

    /// Returns a blob's size. This does not count as a use of the blob.
    pub(crate) fn size(&self, digest: &str) -> Option<u64> {
        Some(is_digest(digest).then(|| self.0.join(digest))?.metadata().ok()?.len())
    }

    /// Returns the first of a spec's blobs that is not here.
    pub(crate) fn lacks<'a>(&self, spec: &'a Spec) -> Option<&'a str> {
        spec.blobs().find(|digest| !self.has(digest))
    }

    /// Reads a blob. One that does not match its digest is removed.
    pub(crate) fn read(&self, digest: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_verified(digest)?.read_to_end(&mut bytes).with_context(|| cannot_read(digest))?;
        Ok(bytes)
    }

    /// Opens a blob. One that does not match its digest is removed. A large one is checked only if it has changed.
    pub(crate) fn open_verified(&self, digest: &str) -> Result<File> {
        let mut file = self.open(digest).with_context(|| lacking(digest))?;
        let path = self.0.join(digest);
        if !verified::is_verified(&path, &file) {
            if !blob::matches(&file, digest).with_context(|| cannot_read(digest))? {
                let _ = fs::remove_file(&path);
                verified::forget(&path);
                bail!("the stored blob {digest:.12} was damaged, and has been removed; add or send it again");
            }
            verified::note(&path, &file);
            file.rewind()?;
        }
        Ok(file)
    }

    /// Returns one part of a blob, if there is such a part.
    pub(crate) fn part(&self, digest: &str, part: usize) -> Option<BlobPart> {
        blob::part_of(self.open(digest).ok()?, digest, part).ok()?
    }

    /// Stores bytes under their digest.
    pub(crate) fn store(&self, bytes: &[u8]) -> Result<()> {
        let digest = blob::digest(bytes);
        let mut draft = self.draft()?;
        draft.as_file_mut().write_all(bytes).map_err(|error| files::cannot_write(&self.0.join(&digest), error))?;
        self.keep(draft, &digest)
    }

    /// Deletes a blob that was here only on its way to a run, such as a checkpoint.
    pub(crate) fn discard(&self, digest: &str) {
        if is_digest(digest) {
            let _ = fs::remove_file(self.0.join(digest));
            verified::forget(&self.0.join(digest));
        }
    }

    /// Makes a file for a blob that is yet to be written. It is deleted unless it is kept.
    pub(crate) fn draft(&self) -> Result<NamedTempFile> {
        files::create_private_folder(&self.0)?;
        self.prune(Self::KEEP);
        drafts::create(&self.0).map_err(|error| files::cannot_write(&self.0, error))
    }

    /// Stores a draft that has this digest.
    pub(crate) fn keep(&self, draft: NamedTempFile, digest: &str) -> Result<()> {
        let path = self.0.join(digest);
        drafts::keep(draft, &path).map_err(|error| files::cannot_write(&path, error))
    }

    /// Returns a folder for large temporary files, on the library's disk. The system's own may lie in memory.
    pub(crate) fn scratch_folder(&self) -> &Path {
        self.0.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."))
    }

    /// Takes one part of a blob, and returns the first part that is lacking. With none lacking, the blob is stored.
    pub(crate) fn receive(
        &self,
        upload: &mut Assembly<NamedTempFile>,
        part: &BlobPart,
        allowance: &Allowance,
    ) -> Result<usize, Refusal> {
        uploads::receive(&self.0, upload, part, allowance)
    }

    /// Deletes what has come of this guest's other uploads than `part`'s, and of anyone's that have stalled.
    pub(crate) fn clear_partials(&self, guest: &str, part: &BlobPart) {
        partials::clear(&self.0, Some(guest), partials::name_of(part, Some(guest)).as_deref());
    }

    /// Returns the name of the file that holds what has come of a guest's upload, if that is one that can be resumed.
    pub(crate) fn partial_name(guest: &str, part: &BlobPart) -> Option<String> {
        partials::name_of(part, Some(guest))
    }

    /// Says whether a blob, or the partial one of this name, is here. This does not count as a use of it.
    pub(crate) fn holds(&self, file: &str) -> bool {
        (is_digest(file) || partials::is_partial(file)) && self.0.join(file).exists()
    }

    /// Makes the folder in which a published set's files wait. Like other temporary files, it goes after a day.
    pub(crate) fn download_folder(&self, set: &str) -> Result<PathBuf> {
        let folder = self.0.join(format!(".tmp-download-{set}"));
        files::create_private_folder(&folder).map(|()| folder)
    }

    /// Stores a set under a name, and returns whether the name is now its own. Only with `replace` does it take the
    /// name from another set, even from one that another process is adding at this moment.
    pub(crate) fn add(
        &self,
        name: &str,
        source: &Source,
        details: &Details,
        draft: NamedTempFile,
        replace: bool,
    ) -> Result<bool> {
        draft.as_file().sync_all().map_err(|error| files::cannot_write(&self.0, error))?;
        let file = self.name_file(name, version_of(source));
        let named = Named { source: source.clone(), details: (version_of(source) == 1).then(|| details.clone()) };
        let is_own = || anyhow::Ok(self.source(name)?.as_ref() == Some(source));
        // The name comes first, so that whoever forgets another name of the same set leaves its blob.
        if replace || is_own()? { file.replace(&named) } else { file.create_if_missing(&named) }?;
        let has_name = replace || is_own()?;
        if has_name {
            self.keep(draft, &source.digest)?;
        }
        Ok(has_name)
    }

    /// Returns the statistics and the classes' names of the set that has this name.
    pub(crate) fn details(&self, name: &str) -> Result<Details> {
        let Named { source: Source { digest, .. }, details } = self.name_file(name, NAME_VERSION).read()?;
        let from_blob = || {
            let file = self.open(&digest).with_context(|| lacking(&digest))?;
            Ok(SetReader::open(BufReader::new(file))?.details()?)
        };
        details.map_or_else(from_blob, Ok)
    }

    /// Gives an added set other details than its blob has, such as plainer names for its classes.
    pub(crate) fn describe(&self, name: &str, source: &Source, details: &Details) -> Result<()> {
        self.name_file(name, version_of(source))
            .replace(&Named { source: source.clone(), details: Some(details.clone()) })
    }

    /// Returns the same for a spec's set, if it is here under any name, or its blob has them.
    pub(crate) fn details_for(&self, spec: &Spec) -> Option<Details> {
        let digest = &spec.source()?.digest;
        // Two sets of version 1 that differ only in their classes' names have one digest.
        let names = self.named().into_iter().filter(|(_, source)| source.digest == *digest);
        if let Some((name, _)) = names.max_by_key(|(name, _)| name == spec.dataset()) {
            return self.details(&name).ok();
        }
        let blob = SetReader::open(BufReader::new(self.open(digest).ok()?)).ok();
        blob.filter(|blob| blob.header().version > 1)?.details().ok()
    }

    /// Returns a blob's file, for another program to read.
    pub(crate) fn path_of(&self, digest: &str) -> Option<PathBuf> {
        self.has(digest).then(|| self.0.join(digest))
    }

    /// Deletes a set's name, and its blob unless another name has it too.
    pub(crate) fn forget(&self, name: &str) -> Result<()> {
        let source = self.added(name)?;
        self.forget_sharing(name)?;
        fs::remove_file(self.0.join(format!("{name}.json")))?;
        let is_named = || self.named().iter().any(|(_, other)| other.digest == source.digest);
        if !is_named() && self.has(&source.digest) {
            // The blob steps aside first, and returns if an `add` has named it meanwhile.
            let blob = self.0.join(&source.digest);
            let aside = self.0.join(format!(".tmp{}", machine::random_hex::<8>()));
            fs::rename(&blob, &aside)?;
            if is_named() { fs::rename(aside, &blob) } else { fs::remove_file(aside) }?;
            verified::forget(&blob);
        }
        Ok(())
    }

    /// Returns the set that has this name, if one has.
    pub(crate) fn source(&self, name: &str) -> Result<Option<Source>> {
        let file = format!("{name}.json");
        (machine::is_identifier(name) && self.0.join(&file).is_file())
            .then(|| self.name_file(name, NAME_VERSION).read())
            .transpose()
    }

    /// Returns the set that has this name, or says that none has.
    pub(crate) fn added(&self, name: &str) -> Result<Source> {
        let unknown = || BadInput(format!("no set {name:?} was added; `digit-derby data list` has those that were"));
        Ok(self.source(name)?.ok_or_else(unknown)?)
    }

    /// Returns all named sets, sorted by name.
    pub(crate) fn named(&self) -> Vec<(String, Source)> {
        let names = self.file_names().filter_map(|name| Some(name.strip_suffix(".json")?.to_owned()));
        let mut named: Vec<_> = names.filter_map(|name| Some((name.clone(), self.source(&name).ok()??))).collect();
        named.sort_by(|a, b| a.0.cmp(&b.0));
        named
    }

    /// Deletes the unnamed blobs that nothing has used for this long, and the remains of broken uploads.
    pub(crate) fn prune(&self, keep: Duration) {
        const DAY: Duration = Duration::from_hours(24);
        drafts::clear_abandoned(&self.0);
        let names: Vec<_> =
            self.file_names().filter_map(|name| Some(self.source(name.strip_suffix(".json")?))).collect();
        // A name that cannot be read, as a newer version's, may stand for any blob.
        let is_named = |digest: &str| {
            names.iter().any(|source| {
                source.as_ref().map_or(true, |source| source.iter().any(|source| source.digest == digest))
            })
        };
        for (name, metadata) in files::list(&self.0) {
            let idle = files::idle_time(&metadata);
            let path = self.0.join(&name);
            let is_orphan =
                path.extension().is_some_and(|end| end == verified::EXTENSION) && !path.with_extension("").exists();
            if is_digest(&name) && idle > keep.max(DAY) && !is_named(&name)
                || name.starts_with(".tmp") && idle > DAY
                || is_orphan
            {
                let _ = if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
    }

    /// Opens a blob, and marks it as used.
    fn open(&self, digest: &str) -> io::Result<File> {
        let file = if is_digest(digest) {
            File::open(self.0.join(digest))?
        } else {
            return Err(io::ErrorKind::NotFound.into());
        };
        verified::touch(&self.0.join(digest), &file);
        Ok(file)
    }

    fn file_names(&self) -> impl Iterator<Item = String> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
    }

    fn name_file(&self, name: &str, version: u32) -> JsonFile {
        JsonFile::new(self.0.join(format!("{name}.json")), version)
    }
}

/// Returns the version of a set's blob.
fn version_of(source: &Source) -> u32 {
    if source.shape == [1, 28, 28] && Limits::VERSION_1.admit(source.size()) { 1 } else { NAME_VERSION }
}

fn lacking(digest: &str) -> String {
    format!("this machine lacks the spec's data set or first weights, {digest:.12}; give them with --data or --init")
}

fn cannot_read(digest: &str) -> String {
    format!("the stored blob {digest:.12} cannot be read; check the state folder's disk")
}
