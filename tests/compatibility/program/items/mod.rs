//! Release 1's public items, one file for each crate.

mod dataset;
mod engine_cpu;
mod engine_gpu;
mod engine_torch;
mod files;
mod lab;
mod protocol;
mod spec;
mod training;
