//! Trains through PyTorch, which is the vendors' own route to Gaudi, CUDA and SX-Aurora cards.
//!
//! Each rank is a process of the host's own interpreter, running the package under `python/`, which this
//! crate embeds. The one training loop sends every command to every rank, and the ranks only execute.
//! Under a launcher such as `mpirun`, the other hosts' ranks are reached through a [`Gang`].

mod crew;
mod engine;
mod frame;
mod gang;
mod launcher;
mod link;
mod platform;
mod probe;
mod process;
mod seat;
mod workbench;

pub use engine::TorchEngine;
pub use gang::{Gang, follow, follow_with_notice};
pub use launcher::{Launch, Launcher};
pub use probe::{Card, Check, Probe, Status};
pub use process::{Python, VeOffload};
pub use seat::{Kind, Seat};
pub use workbench::TorchWorkbench;
