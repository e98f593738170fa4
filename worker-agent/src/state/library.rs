//! Users' data sets and first weights: `<state dir>/library.v1/`, which all machines that share the folder share.
//!
//! Each blob is a file named by its digest. `NAME.json` names a data set, and keeps its blob for good.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use derby_protocol::wire::{BlobPart, Reason, Refusal};
use derby_spec::{Source, Spec, is_digest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::StateDir;
use crate::blob::{self, Assembly};
use crate::files::{self, Readers};
use crate::machine;

/// A machine's name has no dot, so no machine's folder is called this.
const FOLDER: &str = "library.v1";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Library(PathBuf);

impl Library {
    /// How long an unnamed blob is kept where no agent runs.
    pub(crate) const KEEP: Duration = Duration::from_hours(90 * 24);

    /// Without a data folder it is empty, and cannot be written to.
    pub(crate) fn locate(root: Option<PathBuf>) -> Self {
        Self(
            root.or_else(super::default_root).map_or_else(|| crate::platform::NOWHERE.into(), |root| root.join(FOLDER)),
        )
    }

    pub(crate) fn has(&self, digest: &str) -> bool {
        self.open(digest).is_ok()
    }

    pub(crate) fn size(&self, digest: &str) -> Option<u64> {
        Some(self.open(digest).ok()?.metadata().ok()?.len())
    }

    /// The first of a spec's blobs that is not here.
    pub(crate) fn lacks<'a>(&self, spec: &'a Spec) -> Option<&'a str> {
        spec.blobs().find(|digest| !self.has(digest))
    }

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

    pub(crate) fn part(&self, digest: &str, part: usize) -> Option<BlobPart> {
        let (mut file, mut bytes) = (self.open(digest).ok()?, Vec::new());
        let parts = file.metadata().ok()?.len().div_ceil(BlobPart::BYTES as u64) as usize;
        file.seek(SeekFrom::Start((part < parts).then(|| (part * BlobPart::BYTES) as u64)?)).ok()?;
        file.take(BlobPart::BYTES as u64).read_to_end(&mut bytes).ok()?;
        Some(BlobPart::new(digest, part, parts, &bytes))
    }

    pub(crate) fn store(&self, bytes: &[u8]) -> Result<()> {
        self.folder().create()?;
        self.prune(Self::KEEP);
        let path = self.0.join(blob::digest(bytes));
        files::replace(&path, Readers::Owner, bytes)
            .with_context(|| format!("cannot write {path:?}; free some space, or choose another --state-dir"))
    }

    /// Takes one part of a blob, and returns whether the blob is now stored. The library stays within `most_bytes`.
    pub(crate) fn receive(
        &self,
        upload: &mut Assembly<NamedTempFile>,
        part: &BlobPart,
        most_bytes: u64,
    ) -> Result<bool, Refusal> {
        let check_room =
            |more: usize| match self.files().map(|(_, facts)| facts.len()).sum::<u64>() + more as u64 > most_bytes {
                true => Err(Refusal::new(
                    Reason::Limit,
                    "The agent's store of data sets and weights is full. Its owner can raise --max-library.",
                )),
                false => Ok(()),
            };
        // Other uploads grow too, so the room is checked at every part.
        check_room(part.parts.saturating_sub(part.part + 1).min(blob::MOST_BYTES / BlobPart::BYTES) * BlobPart::BYTES)?;
        let open = || {
            self.folder()
                .create()
                .map_err(io::Error::other)
                .and_then(|()| NamedTempFile::new_in(&self.0))
                .map_err(blob::cannot_store)
        };
        let Some(file) = upload.add_to(part, open)? else { return Ok(false) };
        file.persist(self.0.join(&part.digest)).map(|_| true).map_err(|error| blob::cannot_store(error.error))
    }

    pub(crate) fn name(&self, name: &str, source: &Source) -> Result<()> {
        self.folder().write(&format!("{name}.json"), source, files::replace)
    }

    pub(crate) fn forget(&self, name: &str) -> Result<()> {
        let source = self.source(name)?.with_context(|| format!("there is no data set {name:?}"))?;
        fs::remove_file(self.0.join(format!("{name}.json")))?;
        if self.named().iter().all(|(_, other)| other.digest != source.digest) && self.has(&source.digest) {
            fs::remove_file(self.0.join(source.digest))?;
        }
        Ok(())
    }

    pub(crate) fn source(&self, name: &str) -> Result<Option<Source>> {
        let file = format!("{name}.json");
        (machine::is_identifier(name) && self.0.join(&file).is_file()).then(|| self.folder().read(&file)).transpose()
    }

    pub(crate) fn named(&self) -> Vec<(String, Source)> {
        let names = self.files().filter_map(|(name, _)| Some(name.strip_suffix(".json")?.to_owned()));
        let mut named: Vec<_> = names.filter_map(|name| Some((name.clone(), self.source(&name).ok()??))).collect();
        named.sort_by(|a, b| a.0.cmp(&b.0));
        named
    }

    /// Deletes the unnamed blobs that nothing has used for this long, and the remains of broken uploads.
    pub(crate) fn prune(&self, keep: Duration) {
        const DAY: Duration = Duration::from_hours(24);
        let names: Vec<_> =
            self.files().filter_map(|(name, _)| Some(self.source(name.strip_suffix(".json")?))).collect();
        // A name that cannot be read, as a newer version's, may stand for any blob.
        let is_named = |digest: &str| {
            names.iter().any(|source| {
                source.as_ref().map_or(true, |source| source.iter().any(|source| source.digest == digest))
            })
        };
        for (name, facts) in self.files() {
            let idle = facts.modified().ok().and_then(|used| used.elapsed().ok()).unwrap_or_default();
            if is_digest(&name) && idle > keep.max(DAY) && !is_named(&name) || name.starts_with(".tmp") && idle > DAY {
                let _ = fs::remove_file(self.0.join(name));
            }
        }
    }

    /// Also marks the blob as used.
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
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?)))
    }

    fn folder(&self) -> StateDir {
        StateDir(self.0.clone())
    }
}
