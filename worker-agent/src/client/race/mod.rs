//! Trains one spec in several lanes, here and on agents.

mod job;
mod lane;
mod repeat;
mod resolve;
mod run;
mod settings;
mod sharing;
mod signal;
mod split;
mod sweep;
mod weights;

pub(crate) use self::job::{Job, Work};
pub(crate) use self::lane::Lane;
pub(crate) use self::repeat::repeated;
pub(crate) use self::resolve::resolve;
pub(crate) use self::run::run;
pub(crate) use self::settings::RaceSettings;
pub(crate) use self::signal::until_signal;
pub(crate) use self::split::split;
pub(crate) use self::sweep::sweep;
pub(crate) use self::weights::WeightStore;
