//! A workshop's room: who is in it, what they were sent, their guesses, their races and their leaderboard.
//!
//! It lives in the hub, and knows no socket and no run but by what `hub::workshop` tells it.

mod board;
mod code;
mod door;
mod export;
pub(crate) mod invitation;
mod lane_state;
mod poll;
mod race;
mod saved;
mod state;
mod text;
mod view;

pub(super) use self::saved::member_id;
pub(super) use self::state::Room;
pub(super) use self::view::seen_by;
