//! Turns the signals that ask this process to stop into a flag.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::platform;

/// The exit status of a process that was told to stop.
pub(crate) const INTERRUPTED_STATUS: u8 = 130;

/// How close together signals count as one. A scheduler signals each process, and a launcher passes its own signal on.
const ONE_REQUEST: Duration = Duration::from_secs(1);

/// Returns a flag that the first signal sets, which lets a run close its events. A later
/// signal ends the process at once.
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
                std::process::exit(INTERRUPTED_STATUS.into());
            }
        });
    });
    Ok(stop)
}
