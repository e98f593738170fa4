//! The teacher's view of the room, and a participant's card.

mod board;
mod context;
mod invitation;
mod members;
pub(crate) mod participant;
mod poll;
mod race;
pub(crate) mod teacher;

pub(crate) use context::Context;
