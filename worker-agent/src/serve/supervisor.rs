//! Sees one run through: waits for its device, starts its process, and makes sure that it gets one closing event.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use derby_protocol::event::Notice;
use derby_protocol::{Event, EventKind};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use super::runs::Run;

/// Bytes of a dead process's standard error to show.
const SHOWN_BYTES: u64 = 600;

pub(super) struct Supervisor {
    pub run: Arc<Run>,
    pub program: PathBuf,
    pub device: String,
    pub spec: String,
}

impl Supervisor {
    pub(super) async fn see_through(self, turn: Arc<Semaphore>) {
        if turn.available_permits() == 0 {
            self.run.record(EventKind::Queued(Notice::new("Another run is using this device.")));
        }
        let _turn = tokio::select! {
            turn = turn.acquire() => turn,
            () = self.run.cancelled.notified() => return self.run.record(EventKind::cancelled("Stopped before it started.")),
        };
        let closing = self.in_child().await.unwrap_or_else(|error| {
            EventKind::failed(format!("The agent could not run a training process: {error}. Restart the agent."))
        });
        self.run.record(closing);
    }

    async fn in_child(&self) -> io::Result<EventKind> {
        let mut command = Command::new(&self.program);
        command.args(["child", &self.device]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let closing = tokio::select! {
            closing = self.relay(&mut child) => closing,
            () = self.run.cancelled.notified() => Ok(EventKind::cancelled("Stopped.")),
        };
        // The device is free for the next run only once the process is gone.
        child.kill().await?;
        closing
    }

    /// Records the process's events up to the closing one, which it returns.
    async fn relay(&self, child: &mut Child) -> io::Result<EventKind> {
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let errors = tokio::spawn(first_words(errors));
        // A process that is dead already is reported below. `input` stays open: its end tells the child to exit.
        let _ = input.write_all(format!("{}\n", self.spec).as_bytes()).await;
        let mut lines = BufReader::new(output).lines();
        while let Some(line) = lines.next_line().await? {
            match serde_json::from_str::<Event>(&line) {
                Ok(event) if event.kind.is_closing() => return Ok(event.kind),
                Ok(event) => self.run.record(event.kind),
                // A process that is killed can leave half a line.
                Err(_) => {}
            }
        }
        let status = child.wait().await?;
        let words = errors.await.unwrap_or_default();
        let cause = if words.is_empty() { "If memory ran out, use a smaller net or batch." } else { &words };
        Ok(EventKind::failed(format!("The training process ended early ({status}). {cause}")))
    }
}

/// The start of a stream, where a panic's message is. The rest is drained, so that the writer never blocks.
async fn first_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut start = Vec::new();
    let _ = (&mut stream).take(SHOWN_BYTES).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).trim().to_owned()
}
