//! What the commands that run for long have in common: a runtime, logs and stop signals.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use tracing::level_filters::LevelFilter;

use crate::exit::Exit;
use crate::platform;

/// Signals this close together count as one. A scheduler signals each process, and a launcher passes its own signal on.
const ONE_REQUEST: Duration = Duration::from_secs(1);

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

/// The first signal sets the flag, which lets the run close its events. A later one ends the process at once.
pub(crate) fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let first = {
        let _context = runtime.enter();
        platform::stop_signal()?
    };
    let flag = Arc::clone(&stop);
    std::thread::spawn(move || {
        runtime.block_on(async {
            first.await;
            flag.store(true, Ordering::Relaxed);
            tokio::time::sleep(ONE_REQUEST).await;
            if let Ok(second) = platform::stop_signal() {
                second.await;
                std::process::exit(Exit::Interrupted as i32);
            }
        });
    });
    Ok(stop)
}
