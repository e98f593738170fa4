//! Lets a signal stop some lanes in good order.

use anyhow::Result;
use tokio::sync::watch;

use crate::host::platform;

/// Does some work whose lanes watch the flag that it is given. It also returns whether a signal has raised that flag.
pub(crate) async fn until_signal<T>(work: impl AsyncFnOnce(&watch::Sender<bool>) -> T) -> Result<(T, bool)> {
    let signal = platform::stop_signal()?;
    let stop = watch::Sender::new(false);
    let mut working = std::pin::pin!(work(&stop));
    Ok(tokio::select! {
        outcome = &mut working => (outcome, false),
        () = signal => {
            stop.send_replace(true);
            (working.await, true)
        }
    })
}
