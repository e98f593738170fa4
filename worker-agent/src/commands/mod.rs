//! The command line: one module for each command, with its flags and its printing.
//!
//! Only this folder knows clap and the terminal. Flags become plain settings here, and only those go down to
//! `agent`, `client` and `host`.

mod bench;
mod certify;
mod completions;
mod data;
mod devices;
mod doctor;
mod exit;
mod export;
mod flags;
mod get;
mod invocation;
mod job;
mod join;
mod link;
mod logs;
mod merge;
mod parts;
mod predict;
mod race;
mod race_output;
mod race_weights;
mod report;
mod runs;
mod runtime;
mod serve;
mod site;
mod site_sets;
mod site_snapshots;
mod spec;
mod sweep;
mod terminal;
mod train;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::bench::BenchCommand;
use self::certify::CertifyFlags;
use self::data::DataFlags;
use self::devices::DevicesFlags;
use self::doctor::DoctorFlags;
use self::exit::Exit;
use self::export::ExportFlags;
use self::job::JobFlags;
use self::join::JoinFlags;
use self::link::LinkFlags;
use self::merge::MergeFlags;
use self::predict::PredictFlags;
use self::race::RaceFlags;
use self::report::ReportFlags;
use self::runs::RunsFlags;
use self::serve::ServeFlags;
use self::site::SiteFlags;
use self::spec::SpecFlags;
use self::train::TrainFlags;
use crate::agent::judge;
use crate::host::devices::gpu;
use crate::host::runner;
use crate::host::text::printable;

#[derive(Parser)]
#[command(version, about, after_help = "Exit status: 0 finished, 1 failed, 2 bad input, 3 diverged, 130 interrupted.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the agent and serve the page, and print the link to open
    Serve(Box<ServeFlags>),
    /// Train one spec on this machine
    Train(TrainFlags),
    /// Train one spec in several lanes, here and on agents, and rank them
    Race(RaceFlags),
    /// Print the classes that a trained net gives to pictures
    Predict(PredictFlags),
    /// Write a trained net as an ONNX model or a PyTorch script
    Export(ExportFlags),
    /// Print a Slurm or PBS script for one run, which checkpoints and is requeued at the time limit
    Job(Box<JobFlags>),
    /// Rank the logs of separate `train --json` jobs as one race
    Merge(MergeFlags),
    /// Write races as one page to hand in, or as Markdown or CSV
    Report(ReportFlags),
    /// List, show, cancel and remove an agent's runs
    Runs(RunsFlags),
    /// Dial out to an agent, and offer it this machine's devices
    Join(JoinFlags),
    /// Print the link of this machine's agent, or change its token
    Link(LinkFlags),
    /// List what can train on this machine, or on an agent
    Devices(DevicesFlags),
    /// Inspect and fetch data sets, and keep them for specs to name
    Data(DataFlags),
    /// Print a preset or a spec, to edit, or a summary of its net
    Spec(SpecFlags),
    /// Print the JSON Schema of a spec, with which editors complete and check one
    Schema,
    /// Check each layer between this machine's cards and a run, and say how to mend what fails
    Doctor(DoctorFlags),
    /// Hold this machine's devices to the reference figures, and label those that pass
    Certify(CertifyFlags),
    /// Measure devices, here and on agents
    #[command(subcommand)]
    Bench(BenchCommand),
    /// Write the page as static files, for any web server and any sub-path
    Site(SiteFlags),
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

/// Runs the command that the process's arguments name, and reports its error if it has one.
pub(crate) fn run() -> ExitCode {
    let exit = dispatch(Cli::parse().command).unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is no failure.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Exit::Finished;
        }
        terminal::note(&printable(&format!("error: {error:#}")));
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Serve(flags) => runtime::block_on(serve::run(*flags)),
        Command::Train(flags) => train::run(&flags),
        Command::Race(flags) => runtime::block_on(race::run(flags)),
        Command::Predict(flags) => predict::run(&flags),
        Command::Export(flags) => export::run(&flags),
        Command::Job(flags) => job::run(&flags),
        Command::Merge(flags) => merge::run(&flags),
        Command::Report(flags) => report::run(&flags),
        Command::Runs(flags) => runtime::block_on(runs::run(flags)),
        Command::Join(flags) => join::run(flags),
        Command::Link(flags) => link::run(&flags),
        Command::Devices(flags) => devices::run(&flags),
        Command::Data(flags) => data::run(&flags),
        Command::Spec(flags) => spec::run(&flags),
        Command::Schema => spec::print_schema(),
        Command::Doctor(flags) => doctor::run(&flags),
        Command::Certify(flags) => runtime::block_on(certify::run(flags)),
        Command::Bench(command) => bench::run(&command),
        Command::Site(flags) => site::run(&flags),
        Command::Completions { shell } => completions::run(shell, Cli::command()),
        Command::Child => runner::child::run().map(|closing| Exit::of_run(&closing)),
        Command::Judge => judge::child::run().map(|()| Exit::Finished),
        Command::Adapters => gpu::send_adapters().map(|()| Exit::Finished),
    }
}
