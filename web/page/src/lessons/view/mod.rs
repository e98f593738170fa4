//! The open lesson's card, and the list of lessons.

pub(crate) mod card;
pub(crate) mod list;
mod outcome;
mod prose;
pub(super) mod trial;
