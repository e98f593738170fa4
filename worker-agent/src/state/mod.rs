//! What an agent keeps: `<state dir>/<machine's name>/`. Cluster nodes share a home folder, so each has its own.

mod drafts;
mod library;
pub(crate) mod store;
pub(crate) mod token;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use derby_protocol::AgentLink;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::library::Library;
use self::store::Store;
use self::token::Token;
use crate::cli::StateOptions;
use crate::files::{self, Readers};
use crate::machine;
use crate::room::Saved;

const TOKEN: &str = "token.json";
const ADDRESS: &str = "address.json";
const ROOM: &str = "room.json";
const CLIENT: &str = "client.json";

/// The version in which a JSON file is written. Earlier ones are read too.
fn format_version(name: &str) -> u32 {
    // A room of version 2 has its removed members' results, which an older agent would show.
    if name == ROOM { 2 } else { 1 }
}

/// Where the agent last listened.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Address {
    /// As printed.
    pub public: String,
    /// As reached from its own machine.
    pub local: String,
    pub fingerprint: Option<String>,
    /// The certificate comes from an authority, so the printed link does not pin it.
    pub is_chain: bool,
}

impl Address {
    pub(crate) fn public_link(&self, token: String) -> AgentLink {
        AgentLink::new(&self.public, token, self.fingerprint.clone().filter(|_| !self.is_chain))
    }
}

#[derive(Serialize, Deserialize)]
struct Client {
    client: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

#[derive(Clone)]
pub(crate) struct StateDir(PathBuf);

/// The right to write the database. The system takes it back when the process ends, however it ends.
pub(crate) struct Lock {
    _file: File,
}

impl StateDir {
    pub(crate) fn locate(options: &StateOptions) -> Result<Self> {
        let root = options
            .state_dir
            .clone()
            .or_else(default_root)
            .context("this user has no data folder; give a --state-dir")?;
        Ok(Self(root.join(options.name.get())))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn create(&self) -> Result<()> {
        let mut builder = fs::DirBuilder::new();
        crate::platform::keep_private(&mut builder);
        builder
            .recursive(true)
            .create(&self.0)
            .with_context(|| format!("cannot create {:?}; choose another --state-dir", self.0))
    }

    /// `None` if an agent has it.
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

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("runs.sqlite")
    }

    pub(crate) fn open_store(&self, lock: Lock) -> Result<Store> {
        Store::open(&self.database(), lock).with_context(|| format!("cannot use {:?}", self.database()))
    }

    /// Made on first use, and kept, so that an open page finds its agent again.
    pub(crate) fn token_or_new(&self) -> Result<Token> {
        self.write(TOKEN, &Token::random(), files::create_if_missing)?;
        self.token()
    }

    pub(crate) fn token(&self) -> Result<Token> {
        self.read(TOKEN)
    }

    pub(crate) fn rotate_token(&self) -> Result<()> {
        self.write(TOKEN, &Token::random(), files::replace)
    }

    pub(crate) fn address(&self) -> Result<Address> {
        ensure!(
            self.0.join(ADDRESS).exists(),
            "no agent has run with {:?}; start `digit-derby serve`, or give its --state-dir",
            self.0
        );
        self.read(ADDRESS)
    }

    /// Writes nothing if the address is unchanged, so that an agent can start on a full disk.
    pub(crate) fn set_address(&self, address: &Address) -> Result<()> {
        if self.address().is_ok_and(|known| known == *address) {
            Ok(())
        } else {
            self.write(ADDRESS, address, files::replace)
        }
    }

    pub(crate) fn room(&self) -> Result<Option<Saved>> {
        self.0
            .join(ROOM)
            .exists()
            .then(|| self.read(ROOM))
            .transpose()
            .context("cannot open the room (--new-room sets it aside)")
    }

    pub(crate) fn set_room(&self, room: &Saved) -> Result<()> {
        self.write(ROOM, room, files::replace)
    }

    /// Under a name that has the time in it.
    pub(crate) fn set_room_aside(&self) -> Result<()> {
        let now = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string().replace(':', "");
        match fs::rename(self.0.join(ROOM), self.0.join(format!("room-{now}.json"))) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot rename {ROOM} in {:?}", self.0))
            }
            _ => Ok(()),
        }
    }

    /// The owner's link to the agent that is running here.
    pub(crate) fn local_link(&self) -> Result<AgentLink> {
        let address = self.address()?;
        Ok(AgentLink::new(&address.local, self.token()?.owner(), address.fingerprint))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.0.join(name);
        let text = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
        // serde's message could quote a secret.
        let damaged = || format!("{path:?} is damaged; delete it, and a new one is made");
        let Versioned { version, contents: () } = serde_json::from_slice(&text).ok().with_context(damaged)?;
        ensure!(
            version <= format_version(name),
            "{path:?} is from a newer Digit Derby; upgrade, or choose another --state-dir"
        );
        serde_json::from_slice(&text).ok().with_context(damaged)
    }

    fn write(
        &self,
        name: &str,
        contents: &impl Serialize,
        how: fn(&Path, Readers, &[u8]) -> std::io::Result<()>,
    ) -> Result<()> {
        let (path, text) =
            (self.0.join(name), serde_json::to_vec(&Versioned { version: format_version(name), contents })?);
        how(&path, Readers::Owner, &text).map_err(|error| files::cannot_write(&path, error))
    }
}

/// This user's identity toward agents. Where it cannot be kept, it lasts for one command.
pub(crate) fn client_identity() -> String {
    let fresh = Client { client: machine::random_hex::<16>() };
    let kept = default_root().map(StateDir).and_then(|folder| {
        folder
            .create()
            .and_then(|()| folder.write(CLIENT, &fresh, files::create_if_missing))
            .and_then(|()| folder.read(CLIENT))
            .ok()
    });
    kept.unwrap_or(fresh).client
}

fn default_root() -> Option<PathBuf> {
    dirs::data_local_dir().map(|data| data.join("digit-derby"))
}
