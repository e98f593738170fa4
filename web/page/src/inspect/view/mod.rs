//! The Draw and Mistakes tabs.

pub(crate) mod draw;
pub(crate) mod mistakes;
mod model;
mod pad;

pub(crate) use model::Context;
