//! The flags of `serve`, and the settings that they stand for.

use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use derby_protocol::AgentLink;

use crate::agent::{AgentSettings, Certificate, Limits};
use crate::commands::flags::{ProbeFlags, StateFlags, duration};
use crate::host::library::Library;

#[derive(Args)]
pub(crate) struct ServeFlags {
    /// The address to listen on [default: 127.0.0.1, or with --workshop 0.0.0.0]
    #[arg(long, value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// The port; 0 picks a free one [default: 8728, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    state: StateFlags,
    /// Write the link, which holds the token, to this file and not to standard output
    #[arg(long, value_name = "FILE")]
    link_file: Option<PathBuf>,
    /// Train nothing here, and offer only the devices of nodes that join
    #[arg(long)]
    no_devices: bool,
    /// Serve https with a self-signed certificate, which is kept between starts
    #[arg(long, help_heading = "Network")]
    tls: bool,
    /// Serve https with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "key", help_heading = "Network")]
    cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, value_name = "FILE", requires = "cert", help_heading = "Network")]
    key: Option<PathBuf>,
    /// The address by which others reach this agent, such as https://lab.example/derby/ behind a proxy
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Network")]
    public_url: Option<AgentLink>,
    /// Admit a page from this origin, such as https://lab.example; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = web_address, help_heading = "Network")]
    allow_origin: Vec<AgentLink>,
    #[command(flatten)]
    teaching: TeachingFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    probe: ProbeFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Teaching")]
struct TeachingFlags {
    /// Open a room on the local network, and print its address, join code and QR code
    #[arg(long)]
    workshop: bool,
    /// Start with an empty room. The last one's file is kept beside it
    #[arg(long, requires = "workshop")]
    new_room: bool,
    /// A folder of lessons to add to the built-in ones
    #[arg(long, value_name = "DIR")]
    lessons: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// Open WebSockets
    #[arg(long, value_name = "N", default_value = "512")]
    max_connections: NonZeroU16,
    /// Unfinished runs for each client
    #[arg(long, value_name = "N", default_value = "16")]
    max_queued: NonZeroUsize,
    /// Steps in a run
    #[arg(long, value_name = "N", default_value_t = derby_spec::limits::STEPS)]
    max_steps: u64,
    /// Megabytes of data sets and first weights that clients may bring the library to
    #[arg(long, value_name = "MB", default_value = "10000")]
    max_library: u32,
    /// Megabytes of runs and uploads that each guest or participant may store
    #[arg(long, value_name = "MB", default_value = "500")]
    max_guest_storage: u32,
    /// Megabytes that all guests and participants together may store
    #[arg(long, value_name = "MB", default_value = "5000")]
    max_all_guests_storage: u32,
    /// Parameters in the net of a guest or participant
    #[arg(long, value_name = "N", default_value_t = derby_spec::limits::PARAMETERS)]
    max_guest_parameters: u64,
    /// Mebibytes of activations in one batch of a guest's or participant's run
    #[arg(long, value_name = "MIB", default_value = "4096")]
    max_guest_activations: u32,
    /// How long the check of a leaderboard entry may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    max_entry_time: Duration,
    /// How long a run may hold its device
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = duration)]
    max_run_time: Duration,
    /// How long a run waits for a lost node [default: 1d, or 2m if it has no checkpoints or a like node is free]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    node_grace: Option<Duration>,
    /// How often a run writes a checkpoint, which is the most work that a crash costs
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    checkpoint_every: Duration,
    /// How long a run is kept after it has ended
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = duration)]
    keep: Duration,
}

impl ServeFlags {
    pub(super) fn into_settings(self) -> Result<AgentSettings> {
        let usual_address = if self.teaching.workshop { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let certificate = match self.cert.zip(self.key) {
            Some((chain, key)) => Some(Certificate::Files { chain, key }),
            None => (self.tls || self.teaching.workshop).then_some(Certificate::SelfSigned),
        };
        Ok(AgentSettings {
            name: self.state.name.get(),
            state: self.state.locate()?,
            library: Library::locate(self.state.state_dir),
            bind: self.bind.unwrap_or(usual_address.into()),
            port: self.port,
            certificate,
            public_url: self.public_url,
            allowed_origins: self.allow_origin,
            link_file: self.link_file,
            offers_own_devices: !self.no_devices,
            probe: self.probe.settings(),
            is_workshop: self.teaching.workshop,
            wants_new_room: self.teaching.new_room,
            lessons: self.teaching.lessons,
            limits: self.limits.settings(),
        })
    }
}

impl LimitFlags {
    fn settings(self) -> Limits {
        Limits {
            max_connections: self.max_connections,
            max_queued: self.max_queued,
            max_steps: self.max_steps,
            max_library: self.max_library,
            max_guest_storage: self.max_guest_storage,
            max_all_guests_storage: self.max_all_guests_storage,
            max_guest_parameters: self.max_guest_parameters,
            max_guest_activations: self.max_guest_activations,
            max_entry_time: self.max_entry_time,
            max_run_time: self.max_run_time,
            node_grace: self.node_grace,
            checkpoint_every: self.checkpoint_every,
            keep: self.keep,
        }
    }
}

/// Reads an address into a link whose token means nothing.
fn web_address(text: &str) -> Result<AgentLink, &'static str> {
    let address = text.split('#').next().unwrap_or_default();
    format!("{address}#token=none").parse().map_err(|_| "use an address such as https://lab.example")
}
