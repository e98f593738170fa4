//! The model spec: one JSON document that fixes a whole training run. `docs/spec.md` defines it.
//!
//! Checking has two stages. A [`Spec`] is valid in itself and knows every layer's shape. A [`Plan`]
//! is a spec that also fits a data set, and is all that an engine ever sees.
//!
//! ```
//! use derby_spec::{DataSize, Plan, presets};
//!
//! let spec = presets::find("lenet").unwrap().spec();
//! let plan = Plan::new(spec, DataSize::new(60_000, 10_000, 10))?;
//! assert_eq!((plan.spec().parameters(), plan.total_steps()), (21_840, 9_380));
//! # Ok::<(), derby_spec::SpecError>(())
//! ```

mod document;
mod error;
mod fields;
mod json;
pub mod limits;
mod network;
mod parse;
mod plan;
pub mod presets;
pub mod random;
mod spec;
mod weights;

pub use document::{LayerKind, Optimizer, Source};
pub use error::SpecError;
pub use json::decode_text;
pub use network::{Layer, Shape};
pub use plan::{DataSize, Plan};
pub use spec::Spec;
pub use weights::{Tensor, Weights};

/// The newest spec version that this build reads.
pub const VERSION: u32 = 1;

/// Added to the variance in `batch_norm`.
pub const BATCH_NORM_EPSILON: f64 = 1e-5;

/// How far the running figures of `batch_norm` move toward a batch's in one step.
pub const BATCH_NORM_MOMENTUM: f64 = 0.1;

/// Whether this is SHA-256 in lower-case hex, and so safe as a file's name.
pub fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
