//! The runs that a node holds until the agent has stored their ends.

use std::collections::BTreeMap;
use std::time::Duration;

use derby_protocol::Event;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::host::runner::Report;

/// What one run has produced so far.
#[derive(Default)]
pub(super) struct Held {
    pub(super) events: Vec<Event>,
    pub(super) weights: Option<Vec<u8>>,
}

impl Held {
    pub(super) fn has_ended(&self) -> bool {
        self.events.last().is_some_and(|event| event.kind.is_closing())
    }
}

/// What a node holds of each run, by the run's ID.
pub(super) type Holdings = BTreeMap<String, Held>;

/// Adds the runner's reports to the holdings. It runs apart from the connection, so that a slow network never slows
/// training.
pub(super) async fn collect(mut reports: mpsc::Receiver<Report>, holdings: &watch::Sender<Holdings>) {
    while let Some(Report { run, events, weights }) = reports.recv().await {
        holdings.send_modify(|holdings| {
            if let Some(held) = holdings.get_mut(&run) {
                held.events.extend(events);
                held.weights = weights;
            }
        });
    }
}

/// Returns once nothing has trained, and no result has moved toward the agent, for the `idle` time.
pub(super) async fn until_idle(holdings: &watch::Sender<Holdings>, idle: Option<Duration>) {
    let Some(idle) = idle else { return std::future::pending().await };
    let mut holdings = holdings.subscribe();
    loop {
        let _ = holdings.wait_for(|holdings| holdings.values().all(Held::has_ended)).await;
        if timeout(idle, holdings.changed()).await.is_err() {
            return;
        }
    }
}

/// Returns a run with events that the agent lacks, and the first of those.
pub(super) fn next_run<'a>(
    holdings: &'a Holdings,
    sent: &BTreeMap<String, usize>,
) -> Option<(&'a String, &'a Held, usize)> {
    holdings
        .iter()
        .find_map(|(run, held)| sent.get(run).filter(|&&from| from < held.events.len()).map(|&from| (run, held, from)))
}
