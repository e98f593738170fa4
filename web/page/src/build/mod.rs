//! The net that the next race will train: its presets, its editor and its loaded weights.

mod action;
pub(crate) mod draft;
pub(crate) mod naming;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;
mod weights;

pub(crate) use action::BuildAction;
pub(crate) use reducer::{announce_weights, receive_weights, reduce};
pub(crate) use state::{BuildState, StoredNet};
