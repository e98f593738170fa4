//! The one way to start a child process, talk to it and end it.
//!
//! Parent and child exchange [`Frame`]s over the child's standard input and output. Whatever else the child prints
//! is kept in a short [`Log`], for the message about its death. The child ends when its standard input closes, which
//! the system sees to however the parent ends.
//!
//! A parent starts with [`Command`]. A child that is written in Rust uses [`parent`].
//!
//! This crate serves Digit Derby's own crates, and is not offered to other programs.

mod child;
mod command;
mod frame;
mod log;
pub mod parent;
mod termination;

pub use child::{Child, Message};
pub use command::{AskError, Command};
pub use frame::Frame;
pub use log::Log;
pub use termination::Termination;
