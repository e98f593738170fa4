//! Writes a plan as a program for another framework. It serves Digit Derby's own crates, and is not offered to others.
#![doc(hidden)]

mod pytorch;

pub use pytorch::pytorch_script;
