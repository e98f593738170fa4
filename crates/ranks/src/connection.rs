//! A TCP connection that carries frames between two ranks' processes.
//!
//! A reader and a writer each have a thread, so a peer that is stuck never blocks the caller.

use std::io::{self, BufReader, ErrorKind};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use derby_process::Frame;
use serde_json::json;

use crate::message::RankMessage;

/// A writer that has had nothing to send for this long sends a heartbeat.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// A peer that is silent for this long is gone. A host that has lost its power or its network closes no socket.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// This is the sending half of a connection. Dropping it closes the connection, after what is queued.
pub(crate) struct Connection {
    queue: Sender<Arc<Frame>>,
    writer: JoinHandle<()>,
}

impl Connection {
    /// Starts the two threads. The peer's frames go to `on_message`, and at last the cause of its end.
    pub(crate) fn open(
        reader: BufReader<TcpStream>,
        on_message: impl Fn(RankMessage) + Send + 'static,
    ) -> io::Result<Self> {
        let stream = reader.get_ref().try_clone()?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        thread::spawn(move || read_frames(reader, on_message));
        let (queue, queued) = mpsc::channel();
        Ok(Self { queue, writer: thread::spawn(move || write_frames(stream, &queued)) })
    }

    /// Queues a frame. If the peer is gone, the reader reports it.
    pub(crate) fn send(&self, frame: impl Into<Arc<Frame>>) {
        let _ = self.queue.send(frame.into());
    }

    /// Closes the connection, and returns once what is queued has been written.
    pub(crate) fn close(self) {
        drop(self.queue);
        let _ = self.writer.join();
    }
}

fn read_frames(mut reader: BufReader<TcpStream>, on_message: impl Fn(RankMessage)) {
    let cause = loop {
        match Frame::read(&mut reader, |_| {}) {
            Ok(frame) if frame.is("heartbeat") => {}
            Ok(frame) if frame.is("gone") => break frame.header()["cause"].as_str().unwrap_or_default().into(),
            Ok(frame) => on_message(RankMessage::Frame(frame)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                break format!(
                    "Its host was silent for {} s. Check the host and the network.",
                    LONGEST_SILENCE.as_secs()
                );
            }
            Err(_) => break "Its process ended. The launcher's output may say why.".into(),
        }
    };
    on_message(RankMessage::Gone(cause));
}

fn write_frames(mut stream: TcpStream, queued: &Receiver<Arc<Frame>>) {
    loop {
        let frame = match queued.recv_timeout(HEARTBEAT) {
            Ok(frame) => frame,
            Err(RecvTimeoutError::Timeout) => Arc::new(json!({"op": "heartbeat"}).into()),
            Err(RecvTimeoutError::Disconnected) => break,
        };
        if frame.write(&mut stream).is_err() {
            break;
        }
    }
    let _ = stream.shutdown(Shutdown::Write);
}
