//! The race: choosing lanes, running them in turn, and showing the results.

mod action;
mod amendment;
mod charts;
mod clock;
mod cpu_workers;
pub(crate) mod csv;
mod imported;
mod lane;
mod memory;
mod model;
pub(crate) mod moves;
mod moving;
mod offer;
mod overview;
mod placement;
pub(crate) mod plot;
pub(crate) mod rate;
mod reducer;
pub(crate) mod remote;
mod replay;
mod restore;
mod scheduler;
mod speeds;
mod splice;
mod state;
pub(crate) mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod view;

#[cfg(test)]
pub(crate) use action::Export;
pub(crate) use action::RaceAction;
pub(crate) use charts::ChartKind;
pub(crate) use cpu_workers::CpuWorkers;
pub(crate) use imported::Imported;
pub(crate) use lane::{Lane, Launch};
pub(crate) use model::{REPLAYED, Race};
pub(crate) use offer::Offer;
pub(crate) use overview::Overview;
pub(crate) use placement::Placement;
pub(crate) use reducer::{Context, reduce};
pub(crate) use replay::TICK_MS;
pub(crate) use restore::SavedLane;
pub(crate) use scheduler::Scheduler;
pub(crate) use speeds::Speeds;
pub(crate) use splice::Splice;
pub(crate) use state::RaceState;
