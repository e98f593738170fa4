//! The async runtime and the log of the commands that run for long.

use std::io;

use anyhow::Result;
use tracing::level_filters::LevelFilter;

use super::exit::Exit;

/// Starts the log, and runs a command to its end. One thread is plenty for relaying events, and leaves the cores to the
/// runs.
pub(crate) fn block_on(command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let level = std::env::var("DERBY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // A log on a full disk must not take the agent down with it.
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level)
        .init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(command);
    // A name look-up can hang for long after nobody wants its answer.
    runtime.shutdown_background();
    exit
}
