//! This machine: its devices and engines, the runs on them, and its files. It knows no agent, client or command.

pub(crate) mod blob;
pub(crate) mod certificates;
pub(crate) mod certify;
pub(crate) mod classifier;
pub(crate) mod devices;
pub(crate) mod doctor;
pub(crate) mod engines;
pub(crate) mod error;
pub(crate) mod files;
mod given_set;
pub(crate) mod import;
pub(crate) mod inputs;
pub(crate) mod json_file;
pub(crate) mod launch;
pub(crate) mod library;
pub(crate) mod machine;
pub(crate) mod model;
pub(crate) mod platform;
pub(crate) mod process;
mod read_ahead;
pub(crate) mod record;
pub(crate) mod runner;
mod sets;
pub(crate) mod signals;
pub(crate) mod specs;
pub(crate) mod tensorboard;
pub(crate) mod text;
