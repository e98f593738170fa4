//! The command line.

mod data;
mod devices;
mod page;

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use derby_protocol::AgentLink;

pub(crate) use self::data::*;
pub(crate) use self::devices::*;
pub(crate) use self::page::*;
use crate::exit::Exit;
use crate::machine;

#[derive(Parser)]
#[command(version, about, after_help = "Exit status: 0 finished, 1 failed, 2 bad input, 3 diverged, 130 interrupted.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the agent and serve the page, and print the link to open
    Serve(Box<ServeOptions>),
    /// Train one spec on this machine
    Train(TrainOptions),
    /// Train one spec in several lanes, here and on agents, and rank them
    Race(RaceOptions),
    /// Rank the logs of separate `train --json` jobs as one race
    Merge(MergeOptions),
    /// List, show, cancel and remove an agent's runs
    Runs(RunsOptions),
    /// Dial out to an agent, and offer it this machine's devices
    Join(JoinOptions),
    /// Print the link of this machine's agent, or change its token
    Link(LinkOptions),
    /// List what can train on this machine
    Devices(DevicesOptions),
    /// Inspect data sets, and keep them for specs to name
    Data(DataOptions),
    /// Check each layer between this machine's cards and a run, and say how to mend what fails
    Doctor(DoctorOptions),
    /// Measure this machine's devices
    #[command(subcommand)]
    Bench(BenchCommand),
    /// Write the page as static files, for any web server and any sub-path
    Site(SiteOptions),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// One run for the process that started this one
    #[command(hide = true)]
    Child,
    /// One leaderboard entry's accuracy, for the process that started this one
    #[command(hide = true)]
    Judge,
    /// The GPUs, for the process that started this one
    #[command(hide = true)]
    Adapters,
}

#[derive(Args)]
pub(crate) struct NameOption {
    /// What to call this machine [default: its host name, up to the first dot]
    #[arg(long, global = true, env = "DERBY_NAME", value_parser = machine::parse_name)]
    name: Option<String>,
}

impl NameOption {
    pub(crate) fn get(&self) -> String {
        self.name.clone().unwrap_or_else(machine::name)
    }
}

#[derive(Args)]
pub(crate) struct StateOptions {
    /// Where runs, token and certificate are kept, in a folder for each machine [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    #[command(flatten)]
    pub name: NameOption,
}

#[derive(Args)]
pub(crate) struct ServeOptions {
    /// The address to listen on [default: 127.0.0.1, or with --workshop 0.0.0.0]
    #[arg(long, value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// The port; 0 picks a free one [default: 8728, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    #[command(flatten)]
    pub state: StateOptions,
    /// Write the link, which holds the token, to this file and not to standard output
    #[arg(long, value_name = "FILE")]
    pub link_file: Option<PathBuf>,
    /// Train nothing here, and offer only the devices of nodes that join
    #[arg(long)]
    pub no_devices: bool,
    /// Serve https with a self-signed certificate, which is kept between starts
    #[arg(long, help_heading = "Network")]
    pub tls: bool,
    /// Serve https with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "key", help_heading = "Network")]
    pub cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, value_name = "FILE", requires = "cert", help_heading = "Network")]
    pub key: Option<PathBuf>,
    /// The address by which others reach this agent, such as https://lab.example/derby/ behind a proxy
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Network")]
    pub public_url: Option<AgentLink>,
    /// Admit a page from this origin, such as https://lab.example; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = web_address, help_heading = "Network")]
    pub allow_origin: Vec<AgentLink>,
    #[command(flatten)]
    pub teaching: TeachingOptions,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

impl ServeOptions {
    pub(crate) fn bind(&self) -> IpAddr {
        self.bind.unwrap_or(if self.teaching.workshop { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }.into())
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// Open WebSockets
    #[arg(long, value_name = "N", default_value = "512")]
    pub max_connections: NonZeroU16,
    /// Unfinished runs for each client
    #[arg(long, value_name = "N", default_value = "16")]
    pub max_queued: NonZeroUsize,
    /// Steps in a run
    #[arg(long, value_name = "N", default_value_t = derby_spec::limits::STEPS)]
    pub max_steps: u64,
    /// Megabytes of data sets and first weights that clients may bring the library to
    #[arg(long, value_name = "MB", default_value = "10000")]
    pub max_library: u32,
    /// Megabytes of runs and uploads that each guest or participant may store
    #[arg(long, value_name = "MB", default_value = "500")]
    pub max_guest_storage: u32,
    /// Megabytes that all guests and participants together may store
    #[arg(long, value_name = "MB", default_value = "5000")]
    pub max_all_guests_storage: u32,
    /// How long the check of a leaderboard entry may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub max_entry_time: Duration,
    /// How long a run may hold its device
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = duration)]
    pub max_run_time: Duration,
    /// How long a run waits for a node whose connection was lost
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    pub node_grace: Duration,
    /// How long a run is kept after it has ended
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = duration)]
    pub keep: Duration,
}

#[derive(Args)]
pub(crate) struct RaceOptions {
    #[command(flatten)]
    pub input: InputOptions,
    /// An agent, as NAME=LINK or NAME=@FILE; may be repeated
    #[arg(long, value_name = "NAME=LINK")]
    pub agent: Vec<String>,
    /// A device here, as ID, or an agent's, as NAME/ID; may be repeated
    #[arg(long, required = true)]
    pub lane: Vec<String>,
    /// Do not let lanes on one processor take turns
    #[arg(long)]
    pub all_at_once: bool,
    /// How long to wait for an agent whose connection was lost
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    pub patience: Duration,
    #[command(flatten)]
    pub output: RaceOutput,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Args)]
pub(crate) struct MergeOptions {
    /// A log of `train --json` or `race --json`, or a race file
    #[arg(value_name = "LOG", required = true)]
    pub logs: Vec<PathBuf>,
    #[command(flatten)]
    pub output: RaceOutput,
}

#[derive(Args)]
pub(crate) struct RaceOutput {
    /// The race file to write [default: race-DATE-ID.json]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Print every event with its lane, one JSON object a line, in place of the table
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct RunsOptions {
    #[command(subcommand)]
    pub action: Option<RunsAction>,
    #[command(flatten)]
    pub state: StateOptions,
    /// Another machine's agent, as LINK or @FILE
    #[arg(long, global = true, value_name = "LINK")]
    pub agent: Option<String>,
    /// Print JSON: an array of runs, or a run's events, one a line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(crate) enum RunsAction {
    /// List the runs, newest first (the default)
    List,
    /// Show a run as it stands
    Show {
        run: String,
        /// Write its final weights to this safetensors file
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Stop runs that are queued or running
    Cancel {
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<String>,
    },
    /// Delete runs that have ended, with their events and weights
    Remove {
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct JoinOptions {
    /// The agent's link with the owner's token, or @FILE to read it from a file
    pub link: String,
    #[command(flatten)]
    pub name: NameOption,
    /// Exit after this long without a run [default when given: 5m]
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "5m", value_parser = duration)]
    pub exit_when_idle: Option<Duration>,
    /// Where the data sets that runs bring are kept [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Offer only this device. Under mpirun, srun or torchrun, all ranks are then offered as one
    #[arg(long, value_name = "ID")]
    pub device: Option<String>,
    #[command(flatten)]
    pub devices: DeviceOptions,
    #[command(flatten)]
    pub probe: ProbeOptions,
}

#[derive(Args)]
pub(crate) struct LinkOptions {
    #[command(flatten)]
    pub state: StateOptions,
    /// The link for guests, who can cancel and remove only their own runs
    #[arg(long)]
    pub guest: bool,
    /// Replace the owner's and the guests' tokens first. A running agent drops every client within seconds
    #[arg(long)]
    pub rotate: bool,
}

pub(crate) fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    // The library panics if a reader such as `head` goes away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "digit-derby", &mut script);
    // Its bash script spells a name with a hyphen in two ways, and so would complete nothing after a command.
    let script = String::from_utf8(script)?.replace("digit__subcmd__derby", "digit__derby");
    std::io::stdout().write_all(script.as_bytes())?;
    Ok(Exit::Finished)
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    // A hundred years is for ever, and still fits in a clock.
    parsed
        .map(|time| time.min(Duration::from_hours(876_000)))
        .map_err(|_| "use seconds, or a time such as 90s, 10m, 12h or 7d")
}

/// An address, in a link whose token means nothing.
fn web_address(text: &str) -> Result<AgentLink, &'static str> {
    let address = text.split('#').next().unwrap_or_default();
    format!("{address}#token=none").parse().map_err(|_| "use an address such as https://lab.example")
}
