//! The parts of the first screen. Each can also stand alone, as it does in a lesson.

mod answers;
pub(crate) mod bar;
pub(crate) mod closeup;
mod column;
mod context;
pub(crate) mod diagram;
pub(crate) mod guesses;
pub(crate) mod input;
mod kernel;
mod maps;
pub(crate) mod scrubber;
mod wording;

pub(crate) use context::{Context, Senders};
