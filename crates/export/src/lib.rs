//! Writes a plan or a trained net for another framework. It serves Digit Derby's own crates, and is not offered to others.
#![doc(hidden)]

mod onnx;
mod pytorch;

pub use onnx::onnx_model;
pub use pytorch::{ScriptFiles, pytorch_script, pytorch_script_with};
