//! The one training loop, and the [`Engine`] that it drives.
//!
//! The loop owns epochs, sample order, learning rates, evaluation, clocks and stopping, natively and
//! on wasm alike. It does no I/O: events leave and orders arrive through a [`Host`].

mod amend;
mod augment;
mod batches;
mod engine;
mod error;
mod feed;
mod memory;
mod pace;
mod run;
mod score;
mod snapshots;
mod state;
mod stopwatch;
mod trial;

pub use amend::amended;
pub use augment::{Crop, View};
pub use batches::{Batch, Batches, Epoch, Step};
pub use engine::Engine;
pub use error::EngineError;
pub use memory::check_memory;
pub use run::{Host, Order, run};
pub use state::{RunState, weights_of};
pub use trial::Trial;
