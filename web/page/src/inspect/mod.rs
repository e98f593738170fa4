//! Looking inside trained nets: drawing digits or choosing pictures for them, and seeing their mistakes.

mod action;
mod pad;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::InspectAction;
pub(crate) use reducer::{ask_for_missing, follow_race, receive_answer, reduce};
pub(crate) use state::InspectState;
