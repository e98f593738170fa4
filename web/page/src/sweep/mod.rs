//! Sweeps: several races in a row that differ in one setting, and which of them did best.

mod action;
mod finding;
mod plan;
mod reducer;
mod setting;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::SweepAction;
pub(crate) use reducer::{Context, follow, reduce};
pub(crate) use state::SweepState;
