//! Trains any spec on a GPU, with WGSL that is generated for it and run by wgpu: WebGPU, Vulkan, Metal or DX12.
//!
//! - A *quad* is four samples in a `vec4f`. Activations are `[feature][quad]`, so every load is a whole
//!   vector and neighbouring threads read neighbouring memory, whatever a layer's stride and padding.
//! - A *stage* is an operation that moves values about, with the pointwise operations after it fused in.
//! - Convolutions and linear layers, forward and backward, are all one tiled product.
//! - A *pass* is one kernel's work for one stage. A tensor has its place in a buffer from its first pass to its last.
//! - What differs between steps is a record in a uniform buffer, so the host does little more than name each kernel.
//!
//! No kernel uses atomics, so a run repeats bit for bit on one adapter.

mod adapter;
mod arena;
mod bank;
mod budget;
mod control;
mod engine;
mod executor;
mod feed;
mod kernels;
mod layout;
mod memory;
mod program;
mod schedule;
mod shader;
mod stage;
#[cfg(test)]
mod tests;
mod tiling;
mod workbench;

#[cfg(not(target_arch = "wasm32"))]
pub use adapter::adapters;
pub use engine::{Compiling, GpuEngine};
#[doc(hidden)]
pub use memory::FreeMemory;
pub use workbench::GpuWorkbench;
