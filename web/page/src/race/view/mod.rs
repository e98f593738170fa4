//! The cards of the race: how it stands, its track, its results, its charts and its lanes.

pub(crate) mod charts;
mod context;
pub(crate) mod forecast;
pub(crate) mod lanes;
mod moving;
pub(crate) mod naming;
pub(crate) mod results;
pub(crate) mod status;
pub(crate) mod track;
pub(crate) mod verdict;
pub(crate) mod wording;

pub(crate) use context::Context;
