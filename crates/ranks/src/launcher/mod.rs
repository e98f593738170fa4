//! What torchrun, mpirun or srun tells a process about its job.

mod dialect;
mod environment;
mod launch;
mod rendezvous;
#[cfg(test)]
mod tests;

pub use launch::{Launch, Launcher};
