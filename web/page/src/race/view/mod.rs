//! The cards of the race: its controls, its results, its charts and its lanes.

pub(crate) mod charts;
mod context;
pub(crate) mod forecast;
pub(crate) mod lanes;
pub(crate) mod results;
pub(crate) mod status;
mod verdict;
pub(crate) mod wording;

pub(crate) use context::Context;
