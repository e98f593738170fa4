//! A connection that carries frames. Threads do its reading and writing, so a stuck peer never blocks the caller.

use std::io::{self, BufReader, ErrorKind};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use crate::frame::Frame;

const HEARTBEAT: Duration = Duration::from_secs(1);

/// A host that has lost power or its network closes no socket.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(crate) enum Heard {
    Frame(Frame),
    /// The last thing heard, with the cause in words.
    Gone(String),
}

/// The sending half. Dropping it closes the connection, after what is queued.
pub(crate) struct Link {
    pub(crate) outbox: Sender<Arc<Frame>>,
    pub(crate) writer: JoinHandle<()>,
}

impl Link {
    pub(crate) fn over_tcp(
        mut reader: BufReader<TcpStream>,
        hear: impl Fn(Heard) + Send + 'static,
    ) -> io::Result<Self> {
        let mut stream = reader.get_ref().try_clone()?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        thread::spawn(move || {
            let cause = loop {
                match Frame::read(&mut reader, |_| {}) {
                    Ok(frame) if frame.is("heartbeat") => {}
                    Ok(frame) if frame.is("gone") => break frame.header["cause"].as_str().unwrap_or_default().into(),
                    Ok(frame) => hear(Heard::Frame(frame)),
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                        break format!(
                            "Its host was silent for {} s. Check the host and the network.",
                            LONGEST_SILENCE.as_secs()
                        );
                    }
                    Err(_) => break "Its process ended. The launcher's output may say why.".into(),
                }
            };
            hear(Heard::Gone(cause));
        });
        let (outbox, queued) = mpsc::channel::<Arc<Frame>>();
        let writer = thread::spawn(move || {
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
        });
        Ok(Self { outbox, writer })
    }

    /// If the peer is gone, the listener hears of it.
    pub(crate) fn send(&self, frame: impl Into<Arc<Frame>>) {
        let _ = self.outbox.send(frame.into());
    }

    /// Returns once what is queued has been written.
    pub(crate) fn close(self) {
        drop(self.outbox);
        let _ = self.writer.join();
    }
}
