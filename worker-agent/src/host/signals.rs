//! Turns the signals that ask this process to stop into a flag.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::sleep;

use super::platform;

/// The exit status of a process that was told to stop.
pub(crate) const INTERRUPTED_STATUS: u8 = 130;

/// How close together signals count as one. A scheduler signals each process, and a launcher passes its own signal on.
const ONE_REQUEST: Duration = Duration::from_secs(1);

/// How long a run that was told to stop may take to hand over its checkpoint. Slurm kills a job after 30 s.
pub(crate) const CHECKPOINT_GRACE: Duration = Duration::from_secs(20);

/// Returns a flag that the first signal sets, which lets a run close its events. A later
/// signal ends the process at once.
pub(crate) fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    after_first_signal(async |flag| {
        flag.store(true, Ordering::Relaxed);
        sleep(ONE_REQUEST).await;
        if let Ok(second) = platform::stop_signal() {
            second.await;
            std::process::exit(INTERRUPTED_STATUS.into());
        }
    })
}

/// Does the same for a process whose run is to write a checkpoint first. The flag is set only when the time for that is
/// up. A scheduler may follow SIGUSR1 with SIGTERM meanwhile, so only Ctrl-C ends the process at once.
pub(crate) fn late_stop_flag() -> io::Result<Arc<AtomicBool>> {
    after_first_signal(async |flag| {
        let time_is_up = async {
            sleep(CHECKPOINT_GRACE).await;
            flag.store(true, Ordering::Relaxed);
        };
        let impatience = async {
            sleep(ONE_REQUEST).await;
            if tokio::signal::ctrl_c().await.is_ok() {
                std::process::exit(INTERRUPTED_STATUS.into());
            }
        };
        tokio::join!(time_is_up, impatience);
    })
}

/// Listens on a thread of its own, which goes on while the command's output blocks.
fn after_first_signal(react: impl AsyncFnOnce(&AtomicBool) + Send + 'static) -> io::Result<Arc<AtomicBool>> {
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
            react(&flag).await;
        });
    });
    Ok(stop)
}
