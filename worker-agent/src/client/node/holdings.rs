//! The runs that a node holds until the agent has stored their ends.

use std::collections::BTreeMap;
use std::time::Duration;

use derby_protocol::Event;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::host::runner::Report;

/// The most events in a report, which keeps it within the agent's limit on a message.
const EVENTS_IN_A_REPORT: usize = 8;

/// What one run has produced so far.
#[derive(Default)]
pub(super) struct Held {
    pub(super) events: Vec<Event>,
    /// The blobs, by the `seq` of the event that each belongs to.
    blobs: BTreeMap<usize, Vec<u8>>,
}

impl Held {
    fn add(&mut self, events: Vec<Event>, blob: Option<Vec<u8>>) {
        self.blobs.extend(events.last().map(|last| last.seq).zip(blob));
        self.events.extend(events);
    }

    /// Returns the events for one report, from `seq` on, and the blob of the last. No other of them has one.
    pub(super) fn report_from(&self, seq: usize) -> (&[Event], Option<&[u8]>) {
        let until = self.events.len().min(seq + EVENTS_IN_A_REPORT);
        match self.blobs.range(seq..until).next() {
            Some((&last, blob)) => (&self.events[seq..=last], Some(blob)),
            None => (&self.events[seq..until], None),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.events.last().is_some_and(|event| event.kind.is_closing())
    }
}

/// What a node holds of each run, by the run's ID.
pub(super) type Holdings = BTreeMap<String, Held>;

/// Adds the runner's reports to the holdings. It runs apart from the connection, so that a slow network never slows
/// training.
pub(super) async fn collect(mut reports: mpsc::Receiver<Report>, holdings: &watch::Sender<Holdings>) {
    while let Some(Report { run, events, blob, .. }) = reports.recv().await {
        holdings.send_modify(|holdings| {
            if let Some(held) = holdings.get_mut(&run) {
                held.add(events, blob);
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

#[cfg(test)]
mod tests {
    use derby_protocol::EventKind;

    use super::*;

    #[test]
    fn a_report_ends_with_the_first_event_that_has_a_blob() {
        let mut held = Held::default();
        for (seqs, blob) in [(0..3, Some(vec![1])), (3..4, Some(vec![2])), (4..13, None), (13..14, Some(vec![3]))] {
            held.add(seqs.map(|seq| Event::new(seq, EventKind::failed(""))).collect(), blob);
        }
        for (from, last, blob) in [(0, 2, Some(1)), (2, 2, Some(1)), (3, 3, Some(2)), (4, 11, None), (12, 13, Some(3))]
        {
            let (events, sent) = held.report_from(from);
            assert!(events.iter().map(|event| event.seq).eq(from..=last), "from {from}");
            assert_eq!(sent.map(|bytes| bytes[0]), blob, "from {from}");
        }
    }
}
