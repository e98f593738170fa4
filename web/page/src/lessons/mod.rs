//! Lessons: their set-up, the reader's guess, and the check of that guess against real runs.

mod action;
mod check;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::LessonAction;
pub(crate) use reducer::{Context, follow_runs, go_on, open_unless_open, reduce, reopen};
pub(crate) use state::{LessonsState, Progress};
