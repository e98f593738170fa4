//! The `digit-derby` binary: the command line, and the agent that serves the page.

// These macros panic when their stream is closed. Use `terminal::note` and `writeln!`.
#![warn(clippy::print_stderr, clippy::print_stdout)]

mod bench;
mod blob;
mod cli;
mod data;
mod devices;
mod doctor;
mod embedded;
mod engines;
mod exit;
mod files;
mod hub;
mod input;
mod join;
mod judge;
mod lab;
mod launch;
mod lessons;
mod link;
mod local;
mod machine;
mod platform;
mod race;
mod remote;
mod room;
mod runner;
mod runs;
mod serve;
mod service;
mod site;
mod state;
mod terminal;
mod train;
mod usage;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::exit::Exit;

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(options) => service::block_on(serve::serve(*options)),
        Command::Train(options) => train::train(&options),
        Command::Race(options) => service::block_on(race::race(options)),
        Command::Merge(options) => race::merge(&options),
        Command::Runs(options) => service::block_on(runs::runs(options)),
        Command::Join(options) => join::join(options),
        Command::Link(options) => link::link(&options),
        Command::Devices(options) => devices::list(&options),
        Command::Data(options) => data::data(&options),
        Command::Doctor(options) => doctor::doctor(&options),
        Command::Bench(command) => bench::bench(&command),
        Command::Site(options) => site::site(&options),
        Command::Completions { shell } => cli::print_completions(shell),
        Command::Child => runner::child::run(),
        Command::Judge => judge::child::run(),
        Command::Adapters => devices::gpu::print_adapters(),
    };
    let exit = outcome.unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is no failure.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return Exit::Finished;
        }
        terminal::note(&terminal::printable(&format!("error: {error:#}")));
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}
