//! Carries out the reducers' effects, and turns what the browser reports into actions.

mod address;
mod blobs;
mod checkpoints;
mod clicks;
mod collector;
mod database;
mod digest;
mod downloads;
mod exports;
mod js;
mod picker;
mod platform;
mod race_file;
mod records;
mod reports;
mod runtime;
mod snapshots;
mod socket;
mod storage;
mod studio;
mod transfers;
mod workers;

pub(crate) use platform::Platform;
pub(crate) use runtime::Runtime;
