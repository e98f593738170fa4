//! Data sets: looking at the present one, choosing another, reading users' files, and collecting pictures.

mod action;
pub(crate) mod collection;
mod gallery;
mod offers;
mod reducer;
mod state;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::DataAction;
pub(crate) use reducer::{Context, receive_preview, reduce, refresh};
pub(crate) use state::{ClassNames, DataState};
pub(crate) use stored::StoredSet;
