//! The Draw and Mistakes tabs.

mod confusion;
pub(crate) mod draw;
pub(crate) mod mistakes;
mod model;
mod pad;

pub(crate) use model::Context;
