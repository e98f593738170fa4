//! The async runtime and the log of the commands that run for long.

use std::io;

use anyhow::Result;
use tracing::level_filters::LevelFilter;

/// Starts the log, and runs a command to its end. One thread is plenty for relaying events, and leaves the cores to the
/// runs.
pub(crate) fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let level = std::env::var("DERBY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // A log on a full disk must not take the agent down with it.
    // It is there already if the command has called this before.
    let _ = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level)
        .try_init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(command);
    // A name look-up can hang for long after nobody wants its answer.
    runtime.shutdown_background();
    exit
}
