//! Lets each client have one entry judged at a time, and starts the process for it.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use derby_process::{Frame, Message};
use derby_protocol::wire::{Reason, Refusal};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::job::Job;
use crate::host::process;

/// How many entries are judged at once. It is more than one, so that nobody's slow entry holds up the room, and few, to
/// leave cores to the runs.
const AT_ONCE: usize = 2;

/// The queue of entries that wait to be judged.
pub(crate) struct Judge {
    program: PathBuf,
    time_limit: Duration,
    processes: Semaphore,
    /// The clients whose entry waits or is being judged.
    entrants: Mutex<HashSet<String>>,
}

/// A client's right to have one entry judged.
pub(crate) struct Ticket {
    judge: Arc<Judge>,
    client: String,
}

impl Judge {
    pub(crate) fn new(time_limit: Duration) -> io::Result<Arc<Self>> {
        let program = std::env::current_exe()?;
        let processes = Semaphore::new(AT_ONCE);
        Ok(Arc::new(Self { program, time_limit, processes, entrants: Mutex::default() }))
    }

    /// Gives a client a ticket. It has one at a time, however many sockets it opens.
    pub(crate) fn ticket(self: &Arc<Self>, client: &str) -> Result<Ticket, Refusal> {
        if !self.entrants.lock().unwrap_or_else(PoisonError::into_inner).insert(client.to_owned()) {
            return Err(Refusal::new(Reason::Busy, "Your last entry is being checked. Wait for it."));
        }
        Ok(Ticket { judge: Arc::clone(self), client: client.to_owned() })
    }
}

impl Ticket {
    /// Finds the net's accuracy on all of MNIST's test images.
    pub(crate) async fn accuracy(&self, job: &Job) -> Result<f64, Refusal> {
        let _process = self.judge.processes.acquire().await;
        match timeout(self.judge.time_limit, self.ask_child(job)).await {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) => Err(Refusal::new(
                Reason::Busy,
                format!("The agent could not check the net: {error}. Enter it again, or tell the teacher."),
            )),
            Err(_) => Err(Refusal::new(
                Reason::Limit,
                format!(
                    "Checking the net took over the agent's limit of {}. Use fewer channels, or pool sooner.",
                    humantime::format_duration(self.judge.time_limit)
                ),
            )),
        }
    }

    async fn ask_child(&self, job: &Job) -> io::Result<Result<f64, Refusal>> {
        let (child, mut messages) = process::spawn(&self.judge.program, "judge")?;
        child.send(Frame::encode("job", job)?);
        match messages.recv().await.ok_or(io::ErrorKind::BrokenPipe)? {
            Message::Frame(verdict) => verdict.decode(),
            Message::Terminated(termination) => {
                Err(io::Error::other(format!("its process ended early ({termination})")))
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.judge.entrants.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.client);
    }
}
