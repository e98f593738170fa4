//! Trains any graph with channels in a vector's lanes, which suits wide convolutions and large images.
//!
//! Values are `[sample][row][column][channel]`. The whole batch goes through one stage after another, and each stage is
//! cut into tasks over pixels and channels. The order of every sum follows from the shapes alone, so a result is the same
//! with any number of threads.

mod arena;
mod conv;
mod cut;
mod layout;
mod lifetimes;
mod net;
mod norm;
mod parameters;
mod patches;
mod pointwise;
mod pool;
mod product;
mod program;
mod share;
mod stage;
mod sums;
mod sweep;
mod trainer;
mod weight_gradient;
mod winograd;
mod workers;

pub(crate) use net::Net;
pub(crate) use trainer::Trainer;
