//! The runs that a node holds until the agent has all that they have produced.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::{info, warn};

use super::held::Held;
use super::outbox::Outbox;
use crate::host::files;
use crate::host::runner::Report;

/// What a node holds of each run, by the run's ID.
pub(super) type Holdings = BTreeMap<String, Held>;

/// Returns what earlier processes of this node have left for the agent.
pub(super) fn recover(outbox: &Outbox) -> Holdings {
    let mut holdings = Holdings::new();
    for (header, journal, reports) in outbox.recover() {
        holdings.entry(header.run.clone()).or_insert_with(|| {
            info!(run = header.run, "found results that the agent may lack");
            let mut held = Held::new(header, Some(journal));
            reports.into_iter().for_each(|report| held.add(report));
            held.cut_off("The node restarted during this run. Run it again.");
            held
        });
    }
    holdings
}

/// Adds the runner's reports to the journals and the holdings. It runs apart from the connection, so that a slow
/// network never slows training.
pub(super) async fn collect(mut reports: mpsc::Receiver<Report>, holdings: &watch::Sender<Holdings>) {
    while let Some(report) = reports.recv().await {
        let name = report.run.clone();
        let journal = holdings.borrow().values().find(|held| held.name() == name).map(|held| Arc::clone(&held.journal));
        let Some(journal) = journal else { continue };
        let written = spawn_blocking(move || {
            let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(Err(error)) = journal.as_mut().map(|journal| journal.add(&report))
                && let Some(journal) = journal.take()
            {
                warn_of_no_journal(&files::cannot_write(journal.folder(), error));
                journal.delete();
            }
            report
        });
        let report = written.await.expect("a journal does not panic");
        holdings.send_modify(|holdings| {
            if let Some(held) = holdings.values_mut().find(|held| held.name() == name) {
                held.add(report);
            }
        });
    }
}

pub(super) fn warn_of_no_journal(error: &anyhow::Error) {
    warn!("the run's results are kept only in memory until the agent has them: {error:#}");
}

/// Returns once nothing has trained, and no result has moved toward the agent, for the `idle` time.
pub(super) async fn until_idle(holdings: &watch::Sender<Holdings>, idle: Option<Duration>) {
    let Some(idle) = idle else { return std::future::pending().await };
    let mut holdings = holdings.subscribe();
    loop {
        let _ = holdings.wait_for(|holdings| holdings.values().all(Held::is_over)).await;
        if timeout(idle, holdings.changed()).await.is_err() {
            return;
        }
    }
}
