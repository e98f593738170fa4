//! The device lab. An experiment is a race in all but its measurements, so it takes turns, stops and reconnects like one.

mod action;
mod csv;
mod reducer;
mod results;
pub(crate) mod split;
mod split_view;
mod state;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::LabAction;
pub(crate) use reducer::{Context, reduce};
pub(crate) use results::crossovers;
pub(crate) use state::LabState;
pub(crate) use stored::{restore, store_news};
