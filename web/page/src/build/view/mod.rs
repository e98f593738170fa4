//! The Build tab, and the card that sums the net up.

pub(crate) mod augmentation;
pub(crate) mod editor;
mod layers;
mod setting;
pub(crate) mod summary;
