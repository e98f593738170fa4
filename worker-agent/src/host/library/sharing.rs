//! Which of the library's named sets its owner shares with guests and with a workshop.
//!
//! `NAME.shared` holds the digest that was shared, so a set that takes over the name is private again.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use derby_protocol::OfferedSet;
use derby_spec::Source;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Library;
use crate::host::files;
use crate::host::json_file::JsonFile;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Shared {
    digest: String,
}

impl Library {
    /// Shares the set that has this name, or stops sharing it.
    pub(crate) fn share(&self, name: &str, is_shared: bool) -> Result<()> {
        let digest = self.added(name)?.digest;
        let path = self.mark(name);
        if is_shared {
            return JsonFile::new(path, VERSION).replace(&Shared { digest });
        }
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(files::cannot_write(&path, error)),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_shared(&self, name: &str, source: &Source) -> bool {
        JsonFile::new(self.mark(name), VERSION).read().is_ok_and(|Shared { digest }| digest == source.digest)
    }

    /// Returns the named sets that the owner may see, or with `is_guest` the shared ones.
    pub(crate) fn named_for(&self, is_guest: bool) -> Vec<(String, Source)> {
        self.named().into_iter().filter(|(name, source)| !is_guest || self.is_shared(name, source)).collect()
    }

    /// Returns a name of the set with this digest, if it has names and is shared under none of them.
    pub(crate) fn private_name(&self, digest: &str) -> Option<String> {
        let mut own = self.named();
        own.retain(|(_, source)| source.digest == digest);
        let is_shared = own.iter().any(|(name, source)| self.is_shared(name, source));
        own.pop().filter(|_| !is_shared).map(|(name, _)| name)
    }

    /// Describes a named set for the page.
    pub(crate) fn offer(&self, name: &str, source: &Source) -> Result<OfferedSet> {
        let mut set = OfferedSet::default();
        set.name = name.into();
        set.source = json!(source);
        set.details = json!(self.details(name)?);
        set.bytes = self.size(&source.digest).ok_or_else(|| anyhow::anyhow!(super::lacking(&source.digest)))?;
        set.shared = self.is_shared(name, source);
        Ok(set)
    }

    /// Returns when a file last came into the library or left it.
    pub(crate) fn last_change(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    fn mark(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.shared"))
    }
}
