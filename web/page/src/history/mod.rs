//! Earlier races: listing, opening and deleting them, laying them over the charts, and sweeps.

mod action;
mod agent_runs;
mod entry;
mod reducer;
mod state;
mod sweep;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::HistoryAction;
pub(crate) use entry::Entry;
pub(crate) use reducer::{Context, continue_sweep, receive_entries, reduce};
pub(crate) use state::HistoryState;
#[cfg(test)]
pub(crate) use sweep::SweptSetting;
