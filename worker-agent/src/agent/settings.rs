//! What an agent is asked to be.

use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use derby_protocol::AgentLink;

use super::state_dir::StateDir;
use crate::host::devices::ProbeSettings;
use crate::host::library::Library;

/// All that an agent starts from.
pub(crate) struct AgentSettings {
    /// What this machine is called in lanes.
    pub name: String,
    pub state: StateDir,
    pub library: Library,
    /// The address to listen on.
    pub bind: IpAddr,
    /// The port to listen on. With `None` it is the usual one, or a free one if that is taken.
    pub port: Option<u16>,
    /// The certificate for https. With `None` the agent speaks plain http.
    pub certificate: Option<Certificate>,
    /// The address by which others reach the agent.
    pub public_url: Option<AgentLink>,
    /// The other sites whose pages may connect.
    pub allowed_origins: Vec<AgentLink>,
    /// The file that is to have the owner's link, also after the token is rotated.
    pub link_file: Option<PathBuf>,
    /// Whether runs may use this machine's devices, and not only those of nodes.
    pub offers_own_devices: bool,
    pub probe: ProbeSettings,
    /// Whether the agent has a room. Its port then speaks both http and https.
    pub is_workshop: bool,
    /// Whether to set the last room aside.
    pub wants_new_room: bool,
    /// A folder of lessons to add to the built-in ones.
    pub lessons: Option<PathBuf>,
    pub limits: Limits,
}

/// Where an agent's certificate comes from.
pub(crate) enum Certificate {
    /// The agent makes one, and keeps it between starts.
    SelfSigned,
    /// The user has one in these PEM files.
    Files { chain: PathBuf, key: PathBuf },
}

/// How much an agent takes on and keeps.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The most open WebSockets.
    pub max_connections: NonZeroU16,
    /// The most unfinished runs for each client.
    pub max_queued: NonZeroUsize,
    /// The most steps in a run.
    pub max_steps: u64,
    /// The most megabytes of data sets and first weights that clients may bring the library to.
    pub max_library: u32,
    /// The most megabytes of runs and uploads that each guest or participant may store.
    pub max_guest_storage: u32,
    /// The most megabytes that all guests and participants together may store.
    pub max_all_guests_storage: u32,
    /// The most parameters in the net of a guest or participant.
    pub max_guest_parameters: u64,
    /// The most mebibytes of activations in one batch of a guest's or participant's run.
    pub max_guest_activations: u32,
    /// How long the check of a leaderboard entry may take.
    pub max_entry_time: Duration,
    /// How long a run may hold its device.
    pub max_run_time: Duration,
    /// How long a run waits for a node whose connection was lost, if the owner has said.
    pub node_grace: Option<Duration>,
    /// How often a run writes a checkpoint.
    pub checkpoint_every: Duration,
    /// How long a run is kept after it has ended.
    pub keep: Duration,
}

impl Limits {
    /// Returns how long a run waits for a lost node before another may take it over. One that cannot go on then fails.
    pub(super) fn short_node_grace(&self) -> Duration {
        self.node_grace.unwrap_or(Duration::from_mins(2))
    }

    /// Returns how long a run that can go on waits in all. A scheduler may take hours to start a node's job again.
    pub(super) fn long_node_grace(&self) -> Duration {
        self.node_grace.unwrap_or(Duration::from_hours(24))
    }
}
