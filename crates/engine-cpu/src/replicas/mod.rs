//! Data parallelism without shared memory, for Web Workers.
//!
//! Each worker has a *replica* of the net and of the optimizer's state, and takes its share of every batch. The replicas
//! exchange batch norm's sums within a step and the gradient at its end, and then each makes the same update.
//!
//! The *leader* is the replica that the training loop drives. It alone holds the data set: with each chunk of steps, it
//! sends the *followers* their samples, as the net sees them.

mod follower;
mod leader;
mod order;
mod replica;

pub use follower::follow;
pub use leader::Leader;
#[cfg(test)]
pub(crate) use replica::Replica;
