//! A workshop's room, for its teacher and its participants.

mod action;
mod context;
mod following;
mod leaderboard;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::RoomAction;
pub(crate) use context::Context;
pub(crate) use following::{follow, report_lesson};
pub(crate) use reducer::{
    arrive_by_link, finish_upload, other_scheme_link, receive_answer, receive_refusal, receive_welcome, reduce,
    report_hardware,
};
pub(crate) use state::RoomState;
