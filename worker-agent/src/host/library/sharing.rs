//! Which of the library's named sets its owner shares with guests and with a workshop.
//!
//! `NAME.shared` holds the owner's choice for one digest, so a set that takes over the name starts afresh. A set without
//! a choice is not listed to guests, but one who names it may use it, as release 1's programs expect.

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
    /// Whether the owner has unshared it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    withheld: bool,
}

impl Library {
    /// Shares the set that has this name, or withholds it.
    pub(crate) fn share(&self, name: &str, is_shared: bool) -> Result<()> {
        let digest = self.added(name)?.digest;
        JsonFile::new(self.mark(name), VERSION).replace(&Shared { digest, withheld: !is_shared })
    }

    /// Drops the owner's choice for a set that is about to be removed.
    pub(super) fn forget_sharing(&self, name: &str) -> Result<()> {
        self.added(name)?;
        let path = self.mark(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(files::cannot_write(&path, error)),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_shared(&self, name: &str, source: &Source) -> bool {
        self.choice(name, source) == Some(true)
    }

    /// Returns whether the owner has shared a set or withheld it, if either.
    fn choice(&self, name: &str, source: &Source) -> Option<bool> {
        let mark: Shared = JsonFile::new(self.mark(name), VERSION).read().ok()?;
        (mark.digest == source.digest).then_some(!mark.withheld)
    }

    /// Returns the sets among which a client's spec may choose. A refusal lists them, so a guest gets only the shared
    /// ones, and the one that it has named unless that is withheld.
    pub(crate) fn usable_by(&self, is_guest: bool, named: &str) -> Vec<(String, Source)> {
        let mut sets = self.named();
        sets.retain(|(name, source)| !is_guest || self.choice(name, source).unwrap_or(name == named));
        sets
    }

    /// Returns the named sets that the owner may see, or with `is_guest` the shared ones.
    pub(crate) fn named_for(&self, is_guest: bool) -> Vec<(String, Source)> {
        self.named().into_iter().filter(|(name, source)| !is_guest || self.is_shared(name, source)).collect()
    }

    /// Returns a name under which the set with this digest is withheld, unless it is shared under another.
    pub(crate) fn private_name(&self, digest: &str) -> Option<String> {
        let own = self.named().into_iter().filter(|(_, source)| source.digest == digest);
        let choices: Vec<_> = own.filter_map(|(name, source)| Some((self.choice(&name, &source)?, name))).collect();
        choices.into_iter().max().filter(|(is_shared, _)| !is_shared).map(|(_, name)| name)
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
