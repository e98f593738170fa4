//! The agent: a server that queues runs, trains them here or on nodes, keeps their events, and serves the page.

pub(crate) mod embedded;
mod hub;
pub(crate) mod judge;
pub(crate) mod lessons;
mod lifecycle;
mod own_node;
pub(crate) mod room;
mod server;
mod settings;
mod state_dir;
pub(crate) mod store;
mod token;

pub(crate) use self::lifecycle::Agent;
pub(crate) use self::settings::{AgentSettings, Certificate, Limits};
pub(crate) use self::state_dir::StateDir;
