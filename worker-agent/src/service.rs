//! What the commands that run for long have in common: a runtime, logs and stop signals.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::level_filters::LevelFilter;

use crate::exit::Exit;

/// One thread is plenty for relaying events, and leaves the cores to the runs.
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

/// The first signal lets the run close its events. A second one ends the process at once.
pub(crate) fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}
