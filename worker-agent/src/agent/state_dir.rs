//! What an agent keeps: `<state dir>/<machine's name>/`. Cluster nodes share a home folder, so each has its own.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use derby_protocol::AgentLink;
use serde::{Deserialize, Serialize};

use super::token::Token;
use crate::host::files;
use crate::host::json_file::JsonFile;

const TOKEN: &str = "token.json";
const ADDRESS: &str = "address.json";
const ROOM: &str = "room.json";

/// Where the agent last listened.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Address {
    /// The address as printed.
    pub public: String,
    /// The address as reached from its own machine.
    pub local: String,
    pub fingerprint: Option<String>,
    /// The certificate comes from an authority, so the printed link does not pin it.
    pub is_chain: bool,
}

impl Address {
    /// Returns the link to hand out with this token.
    pub(crate) fn public_link(&self, token: String) -> AgentLink {
        AgentLink::new(&self.public, token, self.fingerprint.clone().filter(|_| !self.is_chain))
    }
}

/// One agent's state folder.
#[derive(Clone)]
pub(crate) struct StateDir(PathBuf);

/// The right to write the database. The system takes it back when the process ends, however it ends.
pub(crate) struct Lock {
    _file: File,
}

impl StateDir {
    /// Finds the folder of the machine `name`, under `root` or else in the user's data folder.
    pub(crate) fn locate(root: Option<PathBuf>, name: &str) -> Result<Self> {
        let root =
            root.or_else(files::default_state_root).context("this user has no data folder; give a --state-dir")?;
        Ok(Self(root.join(name)))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the lock, or returns `None` if an agent has it.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        let cannot = || format!("cannot lock {:?}; choose a --state-dir on a file system that has locks", self.0);
        let file =
            File::options().write(true).create(true).truncate(false).open(self.0.join("lock")).with_context(cannot)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// Returns the database's path.
    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("runs.sqlite")
    }

    /// Returns the token. It is made on first use, and kept, so that an open page finds its agent again.
    pub(crate) fn token_or_new(&self) -> Result<Token> {
        self.file(TOKEN).create_if_missing(&Token::random())?;
        self.token()
    }

    /// Reads the token as the file has it now.
    pub(crate) fn token(&self) -> Result<Token> {
        self.file(TOKEN).read()
    }

    /// Replaces the token with a new one.
    pub(crate) fn rotate_token(&self) -> Result<()> {
        self.file(TOKEN).replace(&Token::random())
    }

    /// Reads where the agent last listened.
    pub(crate) fn address(&self) -> Result<Address> {
        ensure!(
            self.0.join(ADDRESS).exists(),
            "no agent has run with {:?}; start `digit-derby serve`, or give its --state-dir",
            self.0
        );
        self.file(ADDRESS).read()
    }

    /// Writes nothing if the address is unchanged, so that an agent can start on a full disk.
    pub(crate) fn set_address(&self, address: &Address) -> Result<()> {
        if self.address().is_ok_and(|known| known == *address) { Ok(()) } else { self.file(ADDRESS).replace(address) }
    }

    /// Returns the file that keeps a workshop's room.
    pub(super) fn room_file(&self) -> JsonFile {
        // An older agent would show version 2's removed members' results, and would lose version 3's guesses.
        JsonFile::new(self.0.join(ROOM), 3)
    }

    /// Renames the room's file to a name that has the time in it.
    pub(crate) fn set_room_aside(&self) -> Result<()> {
        let now = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string().replace(':', "");
        match fs::rename(self.0.join(ROOM), self.0.join(format!("room-{now}.json"))) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot rename {ROOM} in {:?}", self.0))
            }
            _ => Ok(()),
        }
    }

    /// Returns the owner's link to the agent that is running here.
    pub(crate) fn local_link(&self) -> Result<AgentLink> {
        let address = self.address()?;
        Ok(AgentLink::new(&address.local, self.token()?.owner(), address.fingerprint))
    }

    fn file(&self, name: &str) -> JsonFile {
        JsonFile::new(self.0.join(name), 1)
    }
}
