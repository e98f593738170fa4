//! The one training loop, and the [`Engine`] that it drives.
//!
//! The loop owns epochs, sample order, learning rates, evaluation, clocks and stopping, natively and
//! on wasm alike. It does no I/O: events leave and orders arrive through a [`Host`].

mod amend;
mod augment;
mod batches;
mod checkpoint;
mod difference;
mod engine;
mod error;
mod feed;
mod host;
mod memory;
mod pace;
mod resume;
mod run;
mod score;
mod snapshots;
mod state;
mod stopwatch;
mod trial;

pub use amend::amended;
pub use augment::{Crop, View};
pub use batches::{Batch, Batches, Epoch, Step};
#[doc(hidden)]
pub use checkpoint::{Checkpoint, CheckpointError};
pub use engine::Engine;
pub use error::EngineError;
#[doc(hidden)]
pub use host::Occasion;
pub use host::{Host, Order};
pub use memory::check_memory;
#[doc(hidden)]
pub use resume::Resume;
pub use run::run;
#[doc(hidden)]
pub use run::run_from;
pub use state::{RunState, weights_of};
pub use trial::Trial;
