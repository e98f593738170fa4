//! A running child. Each of its three streams has a thread, so a child that is stuck never blocks its parent.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout, ExitStatus};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use process_wrap::std::ChildWrapper;

use crate::frame::Frame;
use crate::log::Log;
use crate::termination::{Cause, Termination};

/// A child that was killed, or has closed its output, gets this long to exit. One that is stuck in a driver never does.
const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// A dead child's standard error gets this long to close. What the child has started may keep it open.
const STDERR_LIMIT: Duration = Duration::from_millis(500);

/// This many frames can wait for a child that has stopped reading.
const MOST_QUEUED_FRAMES: usize = 8192;

/// This is all that a pipe holds.
const READ_BYTES: usize = 64 << 10;

/// A message is what a parent gets from its child.
#[derive(Debug)]
pub enum Message {
    /// The child has sent a frame.
    Frame(Frame),
    /// The child will send no more. This is always the last message.
    Terminated(Termination),
}

/// This is the parent's handle on a child. Dropping it closes the child's standard input and kills it, without waiting.
pub struct Child {
    shared: Arc<Shared>,
    queue: SyncSender<Arc<Frame>>,
}

/// The handle shares this with the threads that read the child's output.
struct Shared {
    process: Mutex<Box<dyn ChildWrapper>>,
    log: Mutex<Log>,
}

impl Child {
    /// Takes over a process whose three streams are pipes.
    pub(crate) fn attach(
        mut process: Box<dyn ChildWrapper>,
        preamble: Vec<u8>,
        on_message: impl FnMut(Message) + Send + 'static,
    ) -> io::Result<Self> {
        let stdin = process.stdin().take().expect("standard input is a pipe");
        let stdout = process.stdout().take().expect("standard output is a pipe");
        let stderr = process.stderr().take().expect("standard error is a pipe");
        let (queue, queued) = mpsc::sync_channel(MOST_QUEUED_FRAMES);
        let child = Self { shared: Arc::new(Shared { process: Mutex::new(process), log: Mutex::default() }), queue };

        let (stderr_open, stderr_closed) = mpsc::channel();
        let stderr_reader = Arc::clone(&child.shared);
        let stdout_reader = Arc::clone(&child.shared);
        let threads = start_thread("child stdin", move || drop(write_stdin(stdin, preamble, &queued)))
            .and_then(|()| {
                start_thread("child stderr", move || {
                    stderr_reader.read_stderr(stderr);
                    drop(stderr_open);
                })
            })
            .and_then(|()| {
                start_thread("child stdout", move || stdout_reader.read_stdout(stdout, &stderr_closed, on_message))
            });
        if threads.is_err() {
            child.end();
        }
        threads.map(|()| child)
    }

    /// Queues a frame, and never blocks. The frame is dropped if the child is dead, or is thousands of frames behind.
    pub fn send(&self, frame: impl Into<Arc<Frame>>) {
        let _ = self.queue.try_send(frame.into());
    }

    /// Waits until the child has exited, but no longer than `limit`.
    pub fn wait(&self, limit: Duration) {
        self.shared.wait(limit);
    }

    /// Kills the child and waits briefly, so that the device that it held is free for the next one.
    pub fn end(&self) {
        self.kill();
        self.wait(EXIT_LIMIT);
    }

    /// Kills the child, with its process group if it has its own. It does not wait.
    pub fn kill(&self) {
        let mut process = lock(&self.shared.process);
        // Once the child has been reaped, its ID can belong to another process.
        if let Ok(None) = process.inner_mut().try_wait() {
            let _ = process.start_kill();
            // A child can have left the group that it was given.
            let _ = process.inner_mut().start_kill();
        }
    }

    pub(crate) fn log(&self) -> Log {
        lock(&self.shared.log).clone()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Shared {
    fn read_stderr(&self, mut stderr: ChildStderr) {
        let mut block = [0; 4096];
        while let Ok(length @ 1..) = stderr.read(&mut block) {
            lock(&self.log).push_stderr(&block[..length]);
        }
    }

    /// Passes on the child's frames and its termination, and then reaps it.
    fn read_stdout(&self, stdout: ChildStdout, stderr_closed: &Receiver<()>, mut on_message: impl FnMut(Message)) {
        let mut reader = BufReader::with_capacity(READ_BYTES, stdout);
        let error = loop {
            match Frame::read(&mut reader, |noise| lock(&self.log).push_noise(noise)) {
                Ok(frame) => on_message(Message::Frame(frame)),
                Err(error) => break error,
            }
        };
        drop(reader);
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof => self.wait(EXIT_LIMIT).map_or(Cause::ClosedOutput, Cause::Exited),
            _ => Cause::Unreadable(error),
        };
        let _ = stderr_closed.recv_timeout(STDERR_LIMIT);
        let log = lock(&self.log).clone();
        on_message(Message::Terminated(Termination { cause, log }));
        self.wait(Duration::MAX);
    }

    /// Polls, because a blocking wait would hold the lock that a kill needs.
    fn wait(&self, limit: Duration) -> Option<ExitStatus> {
        let began = Instant::now();
        loop {
            // The group's own `try_wait` can lose the status where this process adopts orphans, as in a container.
            let status = lock(&self.process).inner_mut().try_wait().ok()?;
            if status.is_some() || began.elapsed() > limit {
                return status;
            }
            thread::sleep((began.elapsed() / 32).clamp(Duration::from_millis(1), Duration::from_millis(100)));
        }
    }
}

/// Writes until the handle is dropped. Standard input stays open until then, since its end tells the child to exit.
fn write_stdin(mut stdin: ChildStdin, preamble: Vec<u8>, queued: &Receiver<Arc<Frame>>) -> io::Result<()> {
    stdin.write_all(&preamble)?;
    drop(preamble);
    queued.iter().try_for_each(|frame| frame.write(&mut stdin))
}

fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
