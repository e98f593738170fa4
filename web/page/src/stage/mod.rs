//! The first screen, where one lane's net is watched as it learns: its guesses, its diagram, and the way through time.

mod action;
mod columns;
mod editing;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
mod timeline;
pub(crate) mod view;

pub(crate) use action::StageAction;
pub(crate) use reducer::{Context, TICK_MS, follow, receive_answer, reduce};
pub(crate) use state::StageState;
