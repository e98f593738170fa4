//! Classes that a user fills with pictures from a camera or the drawing pad, and the set and the net that they become.

mod action;
mod net;
mod record;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(super) mod view;

pub(crate) use action::CollectAction;
pub(super) use net::spec_for;
pub(crate) use record::PREFIX;
pub(super) use reducer::{reduce, refresh};
pub(crate) use state::{Collection, Medium};
