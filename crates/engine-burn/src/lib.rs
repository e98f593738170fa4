//! The spec on Burn's WebGPU backend: the general GPU engine, and an independent check on our own kernels.
//!
//! Layers and gradients are Burn's. The optimizers are written here on its tensors, because Burn's
//! own differ from the spec's and lack Adadelta. Blocking reads panic on WebGPU, so every read is async.
#![cfg(target_arch = "wasm32")]

mod engine;
mod net;
mod parameter;
mod workbench;

pub use engine::BurnEngine;
pub use workbench::BurnWorkbench;
