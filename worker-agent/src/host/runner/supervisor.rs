//! Sees one run through: starts its process, passes on its events, and makes sure that they end with a closing one.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use derby_process::{Child, Frame, Message, Termination};
use derby_protocol::wire::Control;
use derby_protocol::{Event, EventKind};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::job::{Job, op};
use super::report::Report;
use crate::host::process;

/// Events that are waiting go into one report until it has this many bytes, so that a slow disk gets large batches.
const REPORT_BYTES: usize = 64 << 10;

pub(super) struct Supervisor {
    pub run: String,
    pub program: PathBuf,
    pub job: Job,
    /// The bytes of the job's `blobs`.
    pub blobs: Vec<Vec<u8>>,
    pub reports: mpsc::Sender<Report>,
    pub seq: usize,
}

/// A closing event, with the weights if the run has kept them.
type Ending = (EventKind, Option<Vec<u8>>);

impl Supervisor {
    pub(super) async fn supervise(
        mut self,
        turn: impl Future,
        mut released: oneshot::Receiver<()>,
        controls: mpsc::Receiver<Control>,
    ) {
        let _turn = tokio::select! {
            biased;
            _ = &mut released => return,
            turn = turn => turn,
        };
        let mut started = self.start();
        let work = async {
            let (closing, weights) = match &mut started {
                Ok((child, messages)) => tokio::select! {
                    ending = self.relay(messages) => ending,
                    never = forward_controls(controls, child) => never,
                },
                Err(error) => (EventKind::failed(format!("The training process could not run: {error}.")), None),
            };
            self.report(vec![closing], weights).await;
        };
        tokio::select! {
            () = work => {}
            _ = released => {}
        }
        if let Ok((child, _)) = started {
            child.kill();
            // The turn is held until the process, and with it its hold on the device, is gone.
            let _ = tokio::task::spawn_blocking(move || child.wait(Duration::MAX)).await;
        }
    }

    /// Starts the process, and sends it the job.
    fn start(&mut self) -> io::Result<(Child, mpsc::Receiver<Message>)> {
        let job = Frame::encode(op::JOB, &self.job)?;
        let (child, messages) = process::spawn(&self.program, "child")?;
        child.send(job);
        for blob in self.blobs.drain(..) {
            child.send(Frame::with_payload(json!({"op": op::BLOB}), blob));
        }
        Ok((child, messages))
    }

    /// Reports the process's events up to the closing one, which it returns.
    async fn relay(&mut self, messages: &mut mpsc::Receiver<Message>) -> Ending {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        let mut weights = None;
        let ending = loop {
            match messages.recv().await {
                Some(Message::Frame(frame)) if frame.is(op::WEIGHTS) => weights = Some(frame.into_payload()),
                Some(Message::Frame(frame)) => {
                    batch_bytes += frame.payload().len();
                    match frame.decode::<Event>() {
                        Ok(event) if event.kind.is_closing() => break (event.kind, weights),
                        Ok(event) => batch.push(event.kind),
                        // JSON has no NaN, so an event that holds one cannot be read back.
                        Err(_) => {}
                    }
                }
                Some(Message::Terminated(termination)) => break (EventKind::failed(explain(&termination)), None),
                None => break (EventKind::failed("The run vanished."), None),
            }
            if !batch.is_empty() && (messages.is_empty() || batch_bytes >= REPORT_BYTES) {
                self.report(std::mem::take(&mut batch), None).await;
                batch_bytes = 0;
            }
        };
        if !batch.is_empty() {
            self.report(batch, None).await;
        }
        ending
    }

    async fn report(&mut self, kinds: Vec<EventKind>, weights: Option<Vec<u8>>) {
        let events: Vec<_> = (self.seq..).zip(kinds).map(|(seq, kind)| Event::new(seq, kind)).collect();
        self.seq += events.len();
        let _ = self.reports.send(Report { run: self.run.clone(), events, weights }).await;
    }
}

/// Passes each control on to the process. It never returns.
async fn forward_controls<T>(mut controls: mpsc::Receiver<Control>, child: &Child) -> T {
    while let Some(control) = controls.recv().await {
        child.send(Frame::encode(op::CONTROL, &control).expect("a control is a plain word"));
    }
    std::future::pending().await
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
