//! The Python process behind one rank or probe.
//!
//! The interpreter may be a container's wrapper script, so nothing but its arguments and standard streams is
//! relied on: even the package arrives on standard input. The process ends when that stream does.

use std::collections::BTreeMap;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use derby_training::EngineError;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::frame::Frame;
use crate::link::{Heard, Link};

/// Without a space, so that it survives a wrapper that forgets to quote its arguments.
const RUN_FIRST_LINE: &str = "exec(eval(__import__('sys').stdin.buffer.readline()))";
const BOOT: &str = include_str!("../python/boot.py");
const MODULES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// Of a process's output.
const KEPT_BYTES: usize = 1000;

/// For a process to exit by itself.
const GRACE: Duration = Duration::from_secs(2);

/// How SOL reaches a Vector Engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VeOffload {
    /// Tensors stay on the card.
    #[default]
    Native,
    /// Tensors stay on the host.
    Transparent,
}

/// The host's PyTorch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Python {
    pub program: PathBuf,
    pub ve_offload: VeOffload,
}

impl Python {
    /// Without a `program`, the system's usual one.
    pub fn new(program: Option<PathBuf>, ve_offload: VeOffload) -> Self {
        let usual = if cfg!(windows) { "python" } else { "python3" };
        Self { program: program.unwrap_or_else(|| usual.into()), ve_offload }
    }
}

#[derive(Default)]
struct Tail(Vec<u8>);

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }
}

/// Dropping it ends the process, and whatever that has started.
pub(crate) struct Process {
    child: Arc<Mutex<Child>>,
    output: Arc<Mutex<Tail>>,
}

impl Process {
    pub(crate) fn start(python: &Python, hear: impl Fn(Heard) + Send + 'static) -> Result<(Self, Link), EngineError> {
        let mut command = Command::new(&python.program);
        command.args(["-c", RUN_FIRST_LINE]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        crate::platform::set_apart(&mut command);
        let mut child = command.spawn().map_err(|error| {
            let cause = if error.kind() == ErrorKind::NotFound { "it was not found".into() } else { error.to_string() };
            EngineError::new(format!(
                "Cannot start {:?}: {cause}. Name an interpreter that has PyTorch with --python or DERBY_PYTHON.",
                python.program
            ))
        })?;
        let (Some(mut input), Some(replies), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are pipes");
        };
        let process = Self { child: Arc::new(Mutex::new(child)), output: Arc::default() };

        let (output, (draining, drained)) = (Arc::clone(&process.output), mpsc::channel::<()>());
        thread::spawn(move || {
            let mut block = [0; 4096];
            while let Ok(read @ 1..) = errors.read(&mut block) {
                lock(&output).push(&block[..read]);
            }
            drop(draining);
        });
        let (child, output) = (Arc::clone(&process.child), Arc::clone(&process.output));
        thread::spawn(move || {
            let mut replies = BufReader::new(replies);
            while let Ok(frame) = Frame::read(&mut replies, |noise| lock(&output).push(noise)) {
                hear(Heard::Frame(frame));
            }
            let status = wait(&child, GRACE).map_or_else(|| "it closed its output".into(), |status| status.to_string());
            let _ = drained.recv_timeout(GRACE / 4);
            let words = last_words(&output);
            hear(Heard::Gone(format!(
                "Python ended early ({status}). If memory ran out, use a smaller net or batch.{words}"
            )));
        });
        let (outbox, queued) = mpsc::channel::<Arc<Frame>>();
        let writer = thread::spawn(move || {
            let modules: BTreeMap<_, _> = MODULES.iter().copied().collect();
            let sent = input.write_all(format!("{}\n{}\n", json!(BOOT), json!(modules)).as_bytes());
            let _ = sent.and_then(|()| queued.iter().try_for_each(|frame| frame.write(&mut input)));
        });
        Ok((process, Link { outbox, writer }))
    }

    /// A sentence to append to a failure, or nothing.
    pub(crate) fn last_words(&self) -> String {
        last_words(&self.output)
    }

    /// Gives a process that was told to close the time to release its card.
    pub(crate) fn let_finish(&self) {
        wait(&self.child, 5 * GRACE);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let child = &mut *lock(&self.child)
            && let Ok(None) = child.try_wait()
        {
            crate::platform::kill_group(child);
        }
        // One that is stuck in a driver cannot die, and must not hold this process too.
        wait(&self.child, GRACE);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wait(child: &Mutex<Child>, patience: Duration) -> Option<ExitStatus> {
    let began = Instant::now();
    loop {
        let status = lock(child).try_wait().ok()?;
        if status.is_some() || began.elapsed() > patience {
            return status;
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn last_words(output: &Mutex<Tail>) -> String {
    match String::from_utf8_lossy(&lock(output).0).trim() {
        "" => String::new(),
        words => format!(" Its last output: {words}"),
    }
}
