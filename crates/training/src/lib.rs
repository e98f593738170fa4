//! The one training loop, and the [`Engine`] that it drives.
//!
//! The loop owns epochs, sample order, learning rates, evaluation, clocks and stopping, natively and
//! on wasm alike. It does no I/O: events leave and orders arrive through a [`Host`].

mod engine;
mod pace;
mod run;
mod score;
mod stopwatch;
mod trial;

pub use engine::{Engine, EngineError, Step};
pub use run::{Host, Order, run};
pub use trial::Trial;
