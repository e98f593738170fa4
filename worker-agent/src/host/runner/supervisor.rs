//! Sees one run through: starts its process, passes on its events, and makes sure that they end with a closing one.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use derby_protocol::wire::Control;
use derby_protocol::{Event, EventKind};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::child::WEIGHTS_MARK;
use super::report::Report;

/// How much of a dead process's standard error is shown.
const SHOWN_BYTES: u64 = 600;

/// How much is read at once. It is all that a pipe holds, so that a slow disk gets large batches.
const READ_BYTES: usize = 64 << 10;

pub(super) struct Supervisor {
    pub run: String,
    pub program: PathBuf,
    /// The job, as JSON.
    pub job: String,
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
        let mut command = Command::new(&self.program);
        command.arg("child").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn();
        let work = async {
            let ending = match &mut child {
                Ok(child) => self.relay(child, controls).await.map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            let (closing, weights) = ending.unwrap_or_else(|error| {
                (EventKind::failed(format!("The training process could not run: {error}.")), None)
            });
            self.report(vec![closing], weights).await;
        };
        tokio::select! {
            () = work => {}
            _ = released => {}
        }
        if let Ok(child) = &mut child {
            let _ = child.kill().await;
        }
    }

    /// Reports the process's events up to the closing one, which it returns.
    async fn relay(&mut self, child: &mut Child, mut controls: mpsc::Receiver<Control>) -> io::Result<Ending> {
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let errors = tokio::spawn(first_words(errors));
        let mut opening = vec![format!("{}\n", self.job).into_bytes()];
        opening.append(&mut self.blobs);
        let mut writing = JoinSet::new();
        // A process that is dead already is reported below. `input` stays open: its end tells the child to exit.
        writing.spawn(async move {
            for bytes in opening {
                let _ = input.write_all(&bytes).await;
            }
            while let Some(control) = controls.recv().await {
                let _ = input.write_all(format!("{}\n", json!(control)).as_bytes()).await;
            }
        });
        let mut output = BufReader::with_capacity(READ_BYTES, output);
        let mut line = String::new();
        let mut batch = Vec::new();
        let mut weights = None;
        let mut closing = None;
        while closing.is_none() && output.read_line(&mut line).await? > 0 {
            if let Some(length) = line.strip_prefix(WEIGHTS_MARK).and_then(|length| length.trim().parse().ok()) {
                (&mut output).take(length).read_to_end(weights.insert(Vec::new())).await?;
            }
            match serde_json::from_str::<Event>(&line) {
                Ok(event) if event.kind.is_closing() => closing = Some(event.kind),
                Ok(event) => batch.push(event.kind),
                // A process that is killed can leave half a line.
                Err(_) => {}
            }
            line.clear();
            if !batch.is_empty() && (closing.is_some() || !output.buffer().contains(&b'\n')) {
                self.report(std::mem::take(&mut batch), None).await;
            }
        }
        if let Some(closing) = closing {
            return Ok((closing, weights));
        }
        let status = child.wait().await?;
        let cause = cause_of_death(status, &errors.await.unwrap_or_default());
        Ok((EventKind::failed(format!("The training process ended early ({status}). {cause}")), None))
    }

    async fn report(&mut self, kinds: Vec<EventKind>, weights: Option<Vec<u8>>) {
        let events: Vec<_> = (self.seq..).zip(kinds).map(|(seq, kind)| Event::new(seq, kind)).collect();
        self.seq += events.len();
        let _ = self.reports.send(Report { run: self.run.clone(), events, weights }).await;
    }
}

/// Guesses why a process died. `words` is the start of the process's standard error.
fn cause_of_death(status: ExitStatus, words: &str) -> String {
    // Rust's allocator says this before it aborts.
    if let Some(line) = words.lines().find(|line| line.starts_with("memory allocation of")) {
        return format!(
            "It ran out of memory ({line}). Use a smaller net, batch or data set, or allow it more memory."
        );
    }
    // The system's memory killer leaves no message, so any words are a driver's, from earlier.
    let was_killed = status.code().is_none() || words.is_empty();
    let guess = if was_killed { "If memory ran out, use a smaller net or batch." } else { "" };
    format!("{guess} {words}").trim().into()
}

/// Returns the start of a stream, where a panic's message is. The rest is drained, so that the writer never blocks.
async fn first_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut start = Vec::new();
    let _ = (&mut stream).take(SHOWN_BYTES).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).trim().to_owned()
}
