//! The model spec: one JSON document that fixes a whole training run. `docs/spec.md` defines it.
//!
//! Checking has two stages. A [`Spec`] is valid in itself and knows every layer's shape. A [`Plan`]
//! is a spec that also fits a data set. An engine is built from a plan, and reads its net as a graph of operations.
//!
//! ```
//! use derby_spec::{DataSize, Plan, presets};
//!
//! let spec = presets::find("lenet").unwrap().spec();
//! let plan = Plan::new(spec, DataSize::new(60_000, 10_000, 10))?;
//! assert_eq!((plan.spec().parameters(), plan.total_steps()), (21_840, 9_380));
//! # Ok::<(), derby_spec::SpecError>(())
//! ```

mod adapt;
mod advice;
mod data;
mod document;
mod error;
mod fields;
mod json;
mod lfs;
pub mod limits;
mod lower;
#[doc(hidden)]
pub mod net;
mod parse;
mod plan;
pub mod presets;
pub mod random;
mod rates;
mod release_1;
mod release_1_layers;
mod spec;
mod syntax;
mod weights;

#[doc(hidden)]
pub use adapt::{Adapted, Normalisation};
#[doc(hidden)]
pub use data::Synthetic;
pub use data::{DataSize, Source};
pub use document::Optimizer;
#[doc(hidden)]
pub use document::{Augment, Decay, RateChange, Schedule};
pub use error::SpecError;
pub use json::decode_text;
#[doc(hidden)]
pub use lfs::{LFS_POINTER_START, refuse_lfs_pointer};
pub use plan::Plan;
pub use release_1::VERSION;
pub use release_1_layers::{Layer, LayerKind, Shape};
pub use spec::Spec;
pub use weights::{Tensor, Weights};

/// `batch_norm` adds this to the variance.
pub const BATCH_NORM_EPSILON: f64 = derby_graph::BATCH_NORM_EPSILON;

/// The running statistics of `batch_norm` move this far toward a batch's in one step.
pub const BATCH_NORM_MOMENTUM: f64 = derby_graph::BATCH_NORM_MOMENTUM;

/// Says whether the text is SHA-256 in lower-case hex, and so safe as a file's name.
pub fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
