//! Earlier races: listing, opening and deleting them, and laying them over the charts.

mod action;
mod agent_runs;
mod entry;
mod reducer;
mod report;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::HistoryAction;
pub(crate) use entry::Entry;
pub(crate) use reducer::{Context, continue_series, receive_entries, reduce};
pub(crate) use state::{HistoryState, MOST_OVERLAID};
