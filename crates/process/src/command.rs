//! Starting a child, either for a conversation or for a single question.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use process_wrap::std::CommandWrap;

use crate::child::{Child, Message};
use crate::frame::Frame;
use crate::log::Log;
use crate::termination::Termination;

/// A command is a child process that has not started yet.
pub struct Command {
    command: CommandWrap,
    preamble: Vec<u8>,
}

/// Says why a child gave no answer to [`Command::ask`].
#[derive(Debug)]
pub enum AskError {
    /// The system could not start it.
    NotStarted(io::Error),
    /// It ended first.
    Terminated(Termination),
    /// It took too long, and was killed.
    TimedOut(Log),
}

impl Command {
    /// Prepares to run `program`. The child shares this process's group, so a terminal's signals reach both.
    pub fn new(program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let command = CommandWrap::with_new(program, |command| {
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        Self { command, preamble: Vec::new() }
    }

    /// Gives the child a process group of its own, so that Ctrl-C does not reach it.
    ///
    /// Killing it then also kills what it has started, as a wrapper script does. Windows kills only the child itself,
    /// and the others end when their standard input closes.
    pub fn in_own_group(mut self) -> Self {
        #[cfg(unix)]
        self.command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(self.command.command_mut(), CREATE_NEW_PROCESS_GROUP);
        }
        self
    }

    /// Sets one of the child's environment variables.
    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.command_mut().env(name, value);
        self
    }

    /// Sets the bytes that the child reads before its first frame, such as the program for an interpreter.
    pub fn with_preamble(mut self, preamble: Vec<u8>) -> Self {
        self.preamble = preamble;
        self
    }

    /// Starts the child. Another thread passes each of its frames to `on_message`, and at last its termination.
    ///
    /// While `on_message` blocks, nothing is read, so a slow parent slows the child down.
    pub fn spawn(mut self, on_message: impl FnMut(Message) + Send + 'static) -> io::Result<Child> {
        Child::attach(self.command.spawn()?, self.preamble, on_message)
    }

    /// Starts the child, sends it `request`, and waits up to `limit` for its first frame. Then it ends the child.
    pub fn ask(self, request: Frame, limit: Duration) -> Result<Frame, AskError> {
        let (sender, messages) = mpsc::channel();
        let child = self.spawn(move |message| drop(sender.send(message))).map_err(AskError::NotStarted)?;
        child.send(request);
        let answer = match messages.recv_timeout(limit) {
            Ok(Message::Frame(reply)) => Ok(reply),
            Ok(Message::Terminated(termination)) => Err(AskError::Terminated(termination)),
            Err(_) => Err(AskError::TimedOut(child.log())),
        };
        child.end();
        answer
    }
}
