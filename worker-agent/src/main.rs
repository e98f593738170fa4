//! The `digit-derby` binary: the command line, and the agent that serves the page.
//!
//! Imports point down only: `commands` uses `agent` and `client`, and all three use `host`.

// These macros panic when their stream is closed. Use `terminal::note` and `writeln!`.
#![warn(clippy::print_stderr, clippy::print_stdout)]

mod agent;
mod client;
mod commands;
mod host;

fn main() -> std::process::ExitCode {
    commands::run()
}
