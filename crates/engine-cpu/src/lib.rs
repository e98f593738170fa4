//! Trains any spec on a CPU: natively with threads and the widest SIMD that the processor has, and
//! on wasm with SIMD128.
//!
//! It has two ways of filling a vector: `tiled` puts samples in the lanes, and `channels_last` channels. `method` chooses
//! by the net's shapes. Either way a step allocates nothing, and its result does not depend on which thread ran what.

mod arithmetic;
mod buffer;
mod channels_last;
mod engine;
mod group;
mod kernels;
mod method;
mod placement;
mod predictor;
mod replicas;
#[cfg(test)]
mod tests;
mod threads;
mod tiled;
mod workbench;

#[doc(hidden)]
pub use arithmetic::{flop_per_image, peak_flops};
pub use engine::CpuEngine;
#[doc(hidden)]
pub use group::Link;
pub use predictor::Predictor;
#[doc(hidden)]
pub use replicas::{Leader, follow};
pub use workbench::CpuWorkbench;
