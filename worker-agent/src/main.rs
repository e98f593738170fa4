//! The `digit-derby` binary: the command line, and the agent that serves the page.

mod child;
mod cli;
mod devices;
mod exit;
mod files;
mod input;
mod local;
mod serve;
mod terminal;
mod train;
mod weights_file;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::exit::Exit;

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(options) => serve::serve(&options),
        Command::Train(options) => train::train(&options),
        Command::Devices { json } => devices::list(json),
        Command::Child { device } => child::run(&device),
    };
    let exit = outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}
