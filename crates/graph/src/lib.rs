//! A net as a graph of operations on numbered values. `derby-spec` lowers a spec to it once, and every engine reads only that.
//!
//! Each operation knows its shapes, where its tensors lie and its random key, so no engine works those out for itself.
//!
//! This crate serves Digit Derby's own crates, and is not offered to other programs. Its enums are exhaustive on
//! purpose: when one grows, the compiler names every place that must handle the new variant.
#![doc(hidden)]

mod graph;
mod operation;
mod operator;
mod optimizer;
mod parameters;
mod passes;
pub mod random;
mod value;

pub use graph::Graph;
pub use operation::Operation;
pub use operator::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, Dropout, Operator, Pointwise, Window};
pub use optimizer::{Optimizer, UpdateRule};
pub use parameters::{Parameters, Tensor};
pub use value::{Shape, Value};
