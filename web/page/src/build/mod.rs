//! The net that the next race will train: its presets, its editor and its loaded weights.

mod action;
mod augmentation;
pub(crate) mod draft;
mod folds;
mod layers;
pub(crate) mod naming;
mod reducer;
mod set;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod text;
pub(crate) mod view;
mod weights;

pub(crate) use action::BuildAction;
pub(crate) use reducer::{announce_weights, receive_weights, reduce};
pub(crate) use set::ChosenSet;
pub(crate) use state::{BuildState, StoredNet};
