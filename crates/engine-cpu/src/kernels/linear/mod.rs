//! A linear layer. Parameters are `[output][input, then the bias]`.
//!
//! With samples in the lanes, each weight's gradient would cost a sum across lanes for every tile.
//! So the backward pass only *saves* its inputs and output gradients, and the update takes one product over the
//! whole batch. What is saved is `[panel][sample][lane]`, where a panel is one vector of features.

mod dense;
mod saved;
mod sparse_input;

pub(crate) use dense::{Linear, ROW_MULTIPLE};
pub(crate) use saved::{NonzeroSamples, Saved};
pub(crate) use sparse_input::SparseInput;
