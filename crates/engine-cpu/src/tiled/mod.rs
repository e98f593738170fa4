//! Trains small chains of layers with samples in a vector's lanes.
//!
//! A *tile* is as many samples as a vector has lanes, stored as `[channel][row][column][lane]`, so
//! that every layer is plain vector arithmetic whatever its shape. A step has two phases:
//!
//! 1. Each worker takes its share of the batch forward and backward, a few tiles at a time while
//!    they are in cache. Batch norm needs the whole batch, so it cuts this phase into stages.
//! 2. Each shard of the parameters gathers its gradient from all workers, and is updated.
//!
//! Shares, shards and the order of every sum are fixed when the trainer is built. So a step
//! allocates nothing, and its result does not depend on which thread ran what.

mod instruction;
mod model;
mod predictor;
mod program;
mod schedule;
mod shard;
mod share;
mod trainer;
mod worker;

pub(crate) use predictor::Predictor;
pub(crate) use program::can_compile;
pub(crate) use trainer::Trainer;
