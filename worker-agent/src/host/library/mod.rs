//! Users' data sets and first weights: `<state dir>/library.v1/`, which all machines that share the folder share.
//!
//! Each blob is a file named by its digest. `NAME.json` names a data set, and keeps its blob for good.

mod drafts;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use derby_protocol::wire::{BlobPart, Reason, Refusal};
use derby_spec::{Source, Spec, is_digest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::host::blob::{self, Assembly};
use crate::host::json_file::JsonFile;
use crate::host::{files, machine, platform};

/// A machine's name has no dot, so no machine's folder is called this.
const FOLDER: &str = "library.v1";

/// The version of the files that name data sets.
const NAME_VERSION: u32 = 1;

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
        self.open(digest).and_then(|mut file| file.read_to_end(&mut bytes)).with_context(|| {
            format!(
                "this machine lacks the spec's data set or first weights, {digest:.12}; give them with --data or --init"
            )
        })?;
        if blob::digest(&bytes) != digest {
            let _ = fs::remove_file(self.0.join(digest));
        }
        ensure!(
            self.has(digest),
            "the stored blob {digest:.12} was damaged, and has been removed; add or send it again"
        );
        Ok(bytes)
    }

    /// Returns one part of a blob, if there is such a part.
    pub(crate) fn part(&self, digest: &str, part: usize) -> Option<BlobPart> {
        blob::part_of(self.open(digest).ok()?, digest, part).ok()?
    }

    /// Stores bytes under their digest.
    pub(crate) fn store(&self, bytes: &[u8]) -> Result<()> {
        files::create_private_folder(&self.0)?;
        self.prune(Self::KEEP);
        let path = self.0.join(blob::digest(bytes));
        let stored = drafts::create(&self.0).and_then(|mut draft| {
            draft.as_file_mut().write_all(bytes)?;
            drafts::keep(draft, &path)
        });
        stored.map_err(|error| files::cannot_write(&path, error))
    }

    /// Takes one part of a blob, and returns whether the blob is now stored. The library stays within `most_bytes`.
    pub(crate) fn receive(
        &self,
        upload: &mut Assembly<NamedTempFile>,
        part: &BlobPart,
        most_bytes: u64,
    ) -> Result<bool, Refusal> {
        if part.part == 0 {
            // What an earlier try has left must not take the room of this one.
            *upload = Assembly::default();
            drafts::clear_abandoned(&self.0);
        }
        // Other uploads grow too, so the room is checked at every part.
        let to_come = blob::most_bytes_of(part)?
            .saturating_sub((part.part as u64).saturating_add(1).saturating_mul(BlobPart::BYTES as u64));
        let counted = self.files().filter(|(name, _)| is_digest(name) || drafts::is_draft(name));
        if counted.map(|(_, metadata)| metadata.len()).sum::<u64>() + to_come > most_bytes {
            return Err(Refusal::new(
                Reason::Limit,
                "The agent's store of data sets and weights is full. Its owner can raise --max-library.",
            ));
        }
        let open = || {
            files::create_private_folder(&self.0)
                .map_err(|error| Refusal::new(Reason::Storage, format!("The blob has no place: {error:#}.")))?;
            drafts::create(&self.0).map_err(blob::cannot_store)
        };
        let Some(draft) = upload.add_to(part, open)? else { return Ok(false) };
        drafts::keep(draft, &self.0.join(&part.digest)).map(|()| true).map_err(blob::cannot_store)
    }

    /// Stores a set under a name, and returns whether the name is now its own. Only with `replace` does it take the
    /// name from another set, even from one that another process is adding at this moment.
    pub(crate) fn add(&self, name: &str, source: &Source, pack: &[u8], replace: bool) -> Result<bool> {
        if !replace && self.source(name)?.is_some_and(|known| known != *source) {
            return Ok(false);
        }
        self.store(pack)?;
        let file = self.name_file(name);
        if replace { file.replace(source) } else { file.create_if_missing(source) }?;
        // Another name of the same set may have been forgotten meanwhile.
        if !self.has(&source.digest) {
            self.store(pack)?;
        }
        Ok(replace || self.source(name)?.as_ref() == Some(source))
    }

    /// Deletes a set's name, and its blob unless another name has it too.
    pub(crate) fn forget(&self, name: &str) -> Result<()> {
        let source = self.source(name)?.with_context(|| format!("there is no data set {name:?}"))?;
        fs::remove_file(self.0.join(format!("{name}.json")))?;
        let is_named = || self.named().iter().any(|(_, other)| other.digest == source.digest);
        if !is_named() && self.has(&source.digest) {
            // The blob steps aside first, and returns if an `add` has named it meanwhile.
            let blob = self.0.join(&source.digest);
            let aside = self.0.join(format!(".tmp{}", machine::random_hex::<8>()));
            fs::rename(&blob, &aside)?;
            if is_named() { fs::rename(aside, blob) } else { fs::remove_file(aside) }?;
        }
        Ok(())
    }

    /// Returns the set that has this name, if one has.
    pub(crate) fn source(&self, name: &str) -> Result<Option<Source>> {
        let file = format!("{name}.json");
        (machine::is_identifier(name) && self.0.join(&file).is_file()).then(|| self.name_file(name).read()).transpose()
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
        for (name, metadata) in self.files() {
            let idle = metadata.modified().ok().and_then(|used| used.elapsed().ok()).unwrap_or_default();
            if is_digest(&name) && idle > keep.max(DAY) && !is_named(&name) || name.starts_with(".tmp") && idle > DAY {
                let _ = fs::remove_file(self.0.join(name));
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
        let _ = file.set_modified(SystemTime::now());
        Ok(file)
    }

    fn files(&self) -> impl Iterator<Item = (String, fs::Metadata)> {
        self.file_names()
            .filter_map(|name| Some((self.0.join(&name).metadata().ok()?, name)))
            .map(|(metadata, name)| (name, metadata))
    }

    fn file_names(&self) -> impl Iterator<Item = String> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
    }

    fn name_file(&self, name: &str) -> JsonFile {
        JsonFile::new(self.0.join(format!("{name}.json")), NAME_VERSION)
    }
}
