//! What a node holds of one run, and which of it the agent gets next.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use derby_protocol::wire::Request;
use derby_protocol::{Event, EventKind};

use super::outbox::{Header, Journal};
use crate::host::blob::MOST_BYTES_IN_MEMORY;
use crate::host::runner::{Interruption, REPORT_BYTES, Report};

/// The size of a connection's first report, which gets through even a link that keeps failing. Later ones are as large
/// as all before them, up to [`REPORT_BYTES`].
const FIRST_REPORT_BYTES: usize = 1024;

/// What one run has produced on this node.
#[derive(Default)]
pub(super) struct Held {
    pub(super) header: Header,
    /// The copy on disk, unless the disk has refused it. It is written on another thread.
    pub(super) journal: Arc<Mutex<Option<Journal>>>,
    /// Whether the runner has it, and not the fetcher.
    pub(super) is_started: bool,
    events: Vec<Event>,
    /// The blobs, by the `seq` of the event that each belongs to.
    blobs: BTreeMap<usize, Arc<Vec<u8>>>,
    /// The latest checkpoint, and how many there have been.
    checkpoint: Option<Arc<Vec<u8>>>,
    checkpoints: usize,
    interruption: Option<Interruption>,
}

/// How much of a run one connection has sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    /// The `seq` of the first event that the agent lacks.
    next_seq: usize,
    event_bytes: usize,
    checkpoints: usize,
    has_interruption: bool,
}

/// A message for the agent, and the blob that goes ahead of it.
pub(super) struct Delivery {
    pub blob: Option<Arc<Vec<u8>>>,
    pub request: Request,
    /// What has been sent after it.
    pub sent: Sent,
}

impl Held {
    pub(super) fn new(header: Header, journal: Option<Journal>) -> Self {
        Self { header, journal: Arc::new(Mutex::new(journal)), ..Self::default() }
    }

    /// Returns what the runner calls the run. A late report of an earlier attempt then cannot pass for this one's.
    pub(super) fn name(&self) -> &str {
        self.header.attempt.as_ref().unwrap_or(&self.header.run)
    }

    pub(super) fn take_journal(&self) -> Option<Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn next_seq(&self) -> usize {
        self.header.first_seq + self.events.len()
    }

    fn has_ended(&self) -> bool {
        self.events.last().is_some_and(|event| event.kind.is_closing())
    }

    /// Says whether it will produce nothing more.
    pub(super) fn is_over(&self) -> bool {
        self.has_ended() || self.interruption.is_some()
    }

    pub(super) fn add(&mut self, report: Report) {
        if self.is_over() {
            return;
        }
        for event in report.events {
            self.events.push(Event::new(self.next_seq(), event.kind));
        }
        self.blobs.extend(self.events.last().map(|last| last.seq).zip(report.blob.map(Arc::new)));
        // The agent would refuse a larger one, and the connection with it.
        if let Some(bytes) = report.checkpoint.filter(|bytes| bytes.len() as u64 <= MOST_BYTES_IN_MEMORY) {
            self.checkpoint = Some(Arc::new(bytes));
            self.checkpoints += 1;
        }
        self.interruption = report.interruption;
    }

    /// Ends it from outside. A run that cannot go on fails with this message.
    pub(super) fn cut_off(&mut self, message: &str) {
        match self.header.attempt {
            _ if self.is_over() => {}
            Some(_) => self.interruption = Some(Interruption::default()),
            None => self.events.push(Event::new(self.next_seq(), EventKind::failed(message))),
        }
    }

    /// Returns where a connection starts whose agent has the events before `from`.
    pub(super) fn assigned_from(&mut self, from: usize) -> Sent {
        // A power cut can take events from the journal that the agent has. The closing one must still follow those.
        if self.has_ended() && from >= self.next_seq() {
            self.events = self.events.pop().map(|last| Event::new(from, last.kind)).into_iter().collect();
            self.header.first_seq = from;
            self.blobs.clear();
        }
        Sent { next_seq: from.max(self.header.first_seq), ..Sent::default() }
    }

    /// Returns what to send next. Events go first, so that a checkpoint is never ahead of what the agent has, and a
    /// slow network skips checkpoints instead of falling behind.
    pub(super) fn next_delivery(&self, mut sent: Sent) -> Option<Delivery> {
        let run = self.header.run.clone();
        if sent.next_seq < self.next_seq() {
            let enough = sent.event_bytes + sent.event_bytes.clamp(FIRST_REPORT_BYTES, REPORT_BYTES);
            let mut events = Vec::new();
            let mut blob = None;
            for event in &self.events[sent.next_seq - self.header.first_seq..] {
                events.push(event.clone());
                sent.event_bytes += event.to_json().len();
                // An event that has a blob ends its report.
                blob = self.blobs.get(&event.seq).cloned();
                if blob.is_some() || sent.event_bytes >= enough {
                    break;
                }
            }
            sent.next_seq += events.len();
            return Some(Delivery { blob, request: Request::report(run, events), sent });
        }
        let attempt = self.header.attempt.clone().filter(|_| !self.has_ended())?;
        if sent.checkpoints < self.checkpoints {
            sent.checkpoints = self.checkpoints;
            return Some(Delivery {
                blob: self.checkpoint.clone(),
                request: Request::Checkpointed { run, attempt },
                sent,
            });
        }
        let crash = self.interruption.clone().filter(|_| !sent.has_interruption)?.crash;
        sent.has_interruption = true;
        Some(Delivery { blob: None, request: Request::Interrupted { run, attempt, crash }, sent })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn held_from(first_seq: usize, attempt: Option<&str>) -> Held {
        Held::new(Header { first_seq, attempt: attempt.map(str::to_owned), ..Header::default() }, None)
    }

    fn add(held: &mut Held, events: usize, blob: Option<u8>, checkpoint: Option<Vec<u8>>) {
        let events = vec![Event::new(0, EventKind::Paused); events];
        held.add(Report { events, blob: blob.map(|byte| vec![byte]), checkpoint, ..Report::default() });
    }

    /// Returns the type, the events' numbers and the blob of each message.
    fn deliveries(held: &mut Held, from: usize) -> Value {
        let mut sent = held.assigned_from(from);
        let messages = std::iter::from_fn(|| {
            let delivery = held.next_delivery(sent)?;
            sent = delivery.sent;
            let request = json!(delivery.request);
            let seqs: Vec<_> = request["events"].as_array().into_iter().flatten().map(|event| &event["seq"]).collect();
            Some(json!([request["type"], seqs, delivery.blob.map(|bytes| bytes[0])]))
        });
        messages.collect()
    }

    #[test]
    fn a_report_ends_with_the_first_event_that_has_a_blob() {
        let mut held = held_from(0, None);
        for (events, blob) in [(3, Some(1)), (1, Some(2)), (9, None), (1, Some(3))] {
            add(&mut held, events, blob, None);
        }
        let rest: Vec<_> = (4..14).collect();
        assert_eq!(deliveries(&mut held, 1), json!([["report", [1, 2], 1], ["report", [3], 2], ["report", rest, 3]]));
    }

    #[test]
    fn a_backlog_goes_in_reports_that_begin_small_and_grow_to_a_limit() {
        let mut held = held_from(0, None);
        add(&mut held, 5000, None, None);
        let sent = deliveries(&mut held, 0);
        let counts: Vec<_> =
            sent.as_array().unwrap().iter().map(|report| report[1].as_array().unwrap().len()).collect();
        assert_eq!((counts.len(), counts.iter().sum()), (9, 5000));
        assert!(counts[0] < 50 && counts.iter().all(|&count| count < 2400), "{counts:?}");
    }

    #[test]
    fn only_the_latest_checkpoint_is_sent_after_the_events_and_before_the_interruption() {
        let mut held = held_from(10, Some("a"));
        [1, 2].into_iter().for_each(|byte| add(&mut held, 1, None, Some(vec![byte])));
        held.cut_off("");
        add(&mut held, 1, None, None);
        let wanted = json!([["report", [10, 11], null], ["checkpointed", [], 2], ["interrupted", [], null]]);
        assert_eq!(deliveries(&mut held, 10), wanted);
    }

    #[test]
    fn a_run_without_an_attempt_fails_after_whatever_the_agent_has() {
        let mut held = held_from(0, None);
        add(&mut held, 2, None, None);
        held.cut_off("It is over.");
        assert_eq!(deliveries(&mut held, 5), json!([["report", [5], null]]));
    }
}
