//! Sets of picture files.
//!
//! The `gallery` has each picture decoded as it comes, and keeps only its place in memory. Once all are there,
//! `folders` and `listing` say what their paths and their tables make of them, and `labelling` makes sets of that.

mod catalogue;
mod decoders;
mod folders;
mod gallery;
mod labelling;
mod listing;

pub(super) use gallery::Gallery;
pub(super) use labelling::labelled;
