//! A rank that is a child of this process.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use derby_process::{Child, Command, Frame, Message, Termination};
use derby_training::EngineError;

use crate::message::RankMessage;

/// A rank that was told to close gets this long to release its card.
const CLOSE_LIMIT: Duration = Duration::from_secs(10);

/// An engine implements this to say what its ranks run, and how to explain their failures.
pub trait RankProgram {
    /// Returns the command that starts one rank.
    fn command(&self) -> Command;

    /// Tells the user why the command did not start, and what to do.
    fn explain_start_error(&self, error: &io::Error) -> String;

    /// Tells the user why a rank ended early, and what to do.
    fn explain_termination(termination: &Termination) -> String;
}

/// Dropping a local rank ends its process, and whatever that has started.
pub(crate) struct LocalRank(Child);

impl LocalRank {
    pub(crate) fn start<P: RankProgram>(
        program: &P,
        on_message: impl Fn(RankMessage) + Send + 'static,
    ) -> Result<Self, EngineError> {
        let explain: fn(&Termination) -> String = P::explain_termination;
        let child = program.command().spawn(move |message| match message {
            Message::Frame(frame) => on_message(RankMessage::Frame(frame)),
            Message::Terminated(termination) => on_message(RankMessage::Gone(explain(&termination))),
        });
        child.map(Self).map_err(|error| EngineError::new(program.explain_start_error(&error)))
    }

    pub(crate) fn send(&self, frame: impl Into<Arc<Frame>>) {
        self.0.send(frame);
    }

    /// Waits for a rank that has been sent `close` to exit by itself.
    pub(crate) fn wait_until_closed(&self) {
        self.0.wait(CLOSE_LIMIT);
    }
}

impl Drop for LocalRank {
    fn drop(&mut self) {
        self.0.end();
    }
}
