//! The Inside and Mistakes views.

mod confusion;
pub(crate) mod draw;
pub(crate) mod mistakes;
mod model;

pub(crate) use model::Context;
