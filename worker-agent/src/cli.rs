use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

#[derive(Parser)]
#[command(version, about, after_help = "Exit status: 0 finished, 1 failed, 2 bad input, 3 diverged, 130 interrupted.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the agent and serve the page, and print the link to open
    Serve(ServeOptions),
    /// Train one spec on this machine
    Train(TrainOptions),
    /// List what can train on this machine
    Devices {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// One run for the agent that started this process
    #[command(hide = true)]
    Child { device: String },
}

#[derive(Args)]
pub(crate) struct ServeOptions {
    /// The address to listen on. Traffic is not encrypted
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    pub bind: IpAddr,
    /// The port; 0 picks a free one [default: 8728, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Where the token is kept [default: digit-derby in the platform's data folder]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Write the link, which holds the token, to this file and not to standard output
    #[arg(long, value_name = "FILE")]
    pub link_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct TrainOptions {
    #[arg(help = format!("A spec's JSON file, or a preset: {}", crate::input::preset_names()))]
    pub spec: PathBuf,
    /// A device from `digit-derby devices`, or `auto` for the best one
    #[arg(long, value_name = "ID", default_value = "auto")]
    pub device: String,
    /// The most CPU threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Write the trained weights to this safetensors file
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Print the run's events, one JSON object a line
    #[arg(long)]
    pub json: bool,
}
