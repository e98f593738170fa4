//! Users' own data sets: reading their files, and keeping them in the browser.

mod action;
mod reducer;
mod state;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::DataAction;
pub(crate) use reducer::{Context, receive_preview, reduce};
pub(crate) use state::{ClassNames, DataState, StoredSet};
