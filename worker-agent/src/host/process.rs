//! Runs one of this binary's hidden commands as a child process, through `derby_process`.

use std::io;
use std::path::Path;

use derby_process::{Child, Command, Frame, Message, parent};
use tokio::sync::mpsc;

use super::signals::INTERRUPTED_STATUS;

/// This many of a child's messages can wait for a slow parent. Then the child waits too.
const MOST_WAITING_MESSAGES: usize = 256;

/// Starts `program` with one argument, and returns the child with the messages that it sends.
pub(crate) fn spawn(program: &Path, command: &str) -> io::Result<(Child, mpsc::Receiver<Message>)> {
    let (sender, messages) = mpsc::channel(MOST_WAITING_MESSAGES);
    let child = Command::new(program, &[command]).spawn(move |message| drop(sender.blocking_send(message)))?;
    Ok((child, messages))
}

/// In a child, hands the parent's further frames to `on_frame`, and exits as interrupted once the parent is gone.
pub(crate) fn exit_with_parent(on_frame: impl FnMut(Frame) + Send + 'static) {
    parent::listen(INTERRUPTED_STATUS.into(), on_frame);
}
