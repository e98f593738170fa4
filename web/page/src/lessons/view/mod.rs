//! The open lesson's card, and the Lessons tab.

pub(crate) mod card;
pub(crate) mod list;
mod prose;
