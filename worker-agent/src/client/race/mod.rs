//! Trains one spec in several lanes, here and on agents.

mod lane;
mod repeat;
mod resolve;
mod run;
mod settings;
mod sharing;

pub(crate) use self::repeat::repeated;
pub(crate) use self::resolve::resolve;
pub(crate) use self::run::run;
pub(crate) use self::settings::RaceSettings;
