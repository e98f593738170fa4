//! Trains through PyTorch, which is the vendors' own route to Gaudi, CUDA and SX-Aurora cards.
//!
//! Each rank is a process of the host's own interpreter, running the package under `python/`, which this
//! crate embeds. The one training loop sends every request to every rank, and the ranks only execute.
//! `python/derby_torch/serve.py` lists the requests, and `derby_ranks` delivers them, also to other hosts.

mod device;
mod engine;
mod memory;
mod probe;
mod python;
mod release_1;
mod reply;
mod samples;
mod workbench;

pub use device::{Kind, RankDevice, VeOffload};
pub use engine::TorchEngine;
pub use probe::{Card, Check, Probe, Status};
pub use python::Python;
pub use release_1::{Gang, Launch, Launcher, Seat, follow, follow_with_notice};
pub use workbench::TorchWorkbench;
