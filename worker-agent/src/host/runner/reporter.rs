//! Turns what a run's process sends into numbered reports.

use derby_process::{Message, Termination};
use derby_protocol::{Event, EventKind};
use tokio::sync::mpsc;

use super::control::Instruction;
use super::job::op;
use super::report::{Interruption, Report};

/// Events that are waiting go into one report until it has this many bytes, so that a slow disk gets large batches.
pub(crate) const REPORT_BYTES: usize = 64 << 10;

/// A closing event, with the weights if the run has kept them.
type Ending = (EventKind, Option<Vec<u8>>);

/// The sender of one run's reports.
pub(super) struct Reporter {
    run: String,
    reports: mpsc::Sender<Report>,
    next_seq: usize,
    /// Whether the process has sent `started`, or has died without a closing event.
    pub(super) has_started_or_died: bool,
    /// The process waits after each checkpoint, so that they cannot pile up. With this, it is told to go on as soon as
    /// the report has been taken. Otherwise that is up to whoever takes it.
    pub(super) controls: Option<mpsc::Sender<Instruction>>,
}

impl Reporter {
    pub(super) fn new(run: String, reports: mpsc::Sender<Report>, next_seq: usize) -> Self {
        Self { run, reports, next_seq, has_started_or_died: false, controls: None }
    }

    /// Reports the process's events up to the closing one, which it returns.
    pub(super) async fn relay(&mut self, messages: &mut mpsc::Receiver<Message>) -> Ending {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        let mut next_blob = None;
        let ending = loop {
            // An event that has a blob ends its report.
            let mut blob = None;
            match messages.recv().await {
                Some(Message::Frame(frame)) if frame.is(op::EVENT_BLOB) => next_blob = Some(frame.into_payload()),
                Some(Message::Frame(frame)) if frame.is(op::CHECKPOINT) => {
                    if !batch.is_empty() {
                        self.report(std::mem::take(&mut batch), None).await;
                        batch_bytes = 0;
                    }
                    let checkpoint = Some(frame.into_payload());
                    let report = Report { run: self.run.clone(), checkpoint, ..Report::default() };
                    let _ = self.reports.send(report).await;
                    if let Some(controls) = &self.controls {
                        let _ = controls.send(Instruction::Written).await;
                    }
                }
                Some(Message::Frame(frame)) => {
                    batch_bytes += frame.payload().len();
                    let own_blob = next_blob.take();
                    match frame.decode::<Event>() {
                        Ok(event) if event.kind.is_closing() => break (event.kind, own_blob),
                        Ok(event) => {
                            self.has_started_or_died |= matches!(event.kind, EventKind::Started(_));
                            batch.push(event.kind);
                            blob = own_blob;
                        }
                        // JSON has no NaN, so an event that holds one cannot be read back.
                        Err(_) => {}
                    }
                }
                Some(Message::Terminated(termination)) => {
                    self.has_started_or_died = true;
                    break (EventKind::failed(explain(&termination)), None);
                }
                None => break (EventKind::failed("The run vanished."), None),
            }
            if !batch.is_empty() && (blob.is_some() || messages.is_empty() || batch_bytes >= REPORT_BYTES) {
                self.report(std::mem::take(&mut batch), blob).await;
                batch_bytes = 0;
            }
        };
        if !batch.is_empty() {
            self.report(batch, None).await;
        }
        ending
    }

    /// Numbers these events, and sends them with the blob of the last.
    pub(super) async fn report(&mut self, kinds: Vec<EventKind>, blob: Option<Vec<u8>>) {
        let events: Vec<_> = (self.next_seq..).zip(kinds).map(|(seq, kind)| Event::new(seq, kind)).collect();
        self.next_seq += events.len();
        let _ = self.reports.send(Report { run: self.run.clone(), events, blob, ..Report::default() }).await;
    }

    /// Reports that the process is over, and the run is not.
    pub(super) async fn report_interruption(&self, crash: Option<String>) {
        let interruption = Some(Interruption { crash });
        let _ = self.reports.send(Report { run: self.run.clone(), interruption, ..Report::default() }).await;
    }
}

/// Tells the user that the process has died, and guesses why.
fn explain(termination: &Termination) -> String {
    // A panic's message is at the start of standard error.
    let stderr = termination.log().head();
    // Rust's allocator says this before it aborts.
    let cause = match stderr.lines().find(|line| line.starts_with("memory allocation of")) {
        Some(line) => {
            format!("It ran out of memory ({line}). Use a smaller net, batch or data set, or allow it more memory.")
        }
        // The system's memory killer leaves no message, so any output is a driver's, from earlier.
        None if termination.code().is_none() || stderr.is_empty() => {
            format!("If memory ran out, use a smaller net or batch. {stderr}")
        }
        None => stderr,
    };
    format!("The training process ended early ({termination}). {}", cause.trim())
}

#[cfg(test)]
mod tests {
    use derby_process::Frame;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn each_blob_stays_with_its_own_event() {
        let event = |kind: &str| Frame::encode(op::EVENT, &json!({"seq": 0, "type": kind})).unwrap();
        let blob = |byte| Frame::with_payload(json!({"op": op::EVENT_BLOB}), vec![byte]);
        let (process, mut messages) = mpsc::channel(16);
        for frame in [
            event("progress"),
            blob(1),
            event("evaluated"),
            blob(2),
            event("evaluated"),
            event("progress"),
            blob(3),
            event("finished"),
        ] {
            assert!(process.try_send(Message::Frame(frame)).is_ok());
        }
        let (sender, mut reports) = mpsc::channel(16);
        let (closing, weights) = Reporter::new("a".into(), sender, 0).relay(&mut messages).await;
        assert_eq!((closing.closing_type(), weights), (Some("finished"), Some(vec![3])));
        let reports = std::iter::from_fn(|| reports.try_recv().ok());
        let last_events: Vec<_> = reports.map(|report| (report.events.last().unwrap().seq, report.blob)).collect();
        assert_eq!(last_events, [(1, Some(vec![1])), (2, Some(vec![2])), (3, None)]);
    }
}
