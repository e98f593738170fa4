//! Small private JSON files that carry the version of their format.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::{self, Readers};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// A JSON file that only its owner may read.
pub(crate) struct JsonFile {
    path: PathBuf,
    /// The version in which it is written. Earlier ones are read too.
    version: u32,
}

impl JsonFile {
    pub(crate) fn new(path: PathBuf, version: u32) -> Self {
        Self { path, version }
    }

    pub(crate) fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Reads the file. A damaged one, or one of a newer version, is an error that names the cure.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let path = &self.path;
        let text = fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
        // serde's message could quote a secret.
        let damaged = || format!("{path:?} is damaged; delete it, and a new one is made");
        let Versioned { version, contents: () } = serde_json::from_slice(&text).ok().with_context(damaged)?;
        ensure!(
            version <= self.version,
            "{path:?} is from a newer Digit Derby; upgrade, or choose another --state-dir"
        );
        serde_json::from_slice(&text).ok().with_context(damaged)
    }

    /// Writes the file whole or not at all.
    pub(crate) fn replace(&self, contents: &impl Serialize) -> Result<()> {
        files::replace(&self.path, Readers::Owner, &self.encode(contents)?)
            .map_err(|error| files::cannot_write(&self.path, error))
    }

    /// Writes the file unless it is there already, even if another process is writing it at this moment.
    pub(crate) fn create_if_missing(&self, contents: &impl Serialize) -> Result<()> {
        files::create_if_missing(&self.path, Readers::Owner, &self.encode(contents)?)
            .map_err(|error| files::cannot_write(&self.path, error))
    }

    fn encode(&self, contents: &impl Serialize) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Versioned { version: self.version, contents })
    }
}
