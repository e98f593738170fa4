//! The device lab: the same measurements on every engine, natively and on wasm. It does no I/O.
//!
//! An experiment is a run: it starts, has a `measured` event for each size, and closes.

mod batches;
mod experiment;
mod matrices;
mod operands;
mod recorder;
mod rounds;
mod split;
#[cfg(test)]
mod tests;
mod workbench;

pub use batches::{StepTimer, images_per_second, timing_plan};
pub use experiment::{measure, measure_with_cues};
pub use operands::zeros;
pub use rounds::time_rounds;
pub use workbench::{Work, Workbench};

/// This is release 1's name for [`StepTimer`].
pub type Treadmill = StepTimer;
