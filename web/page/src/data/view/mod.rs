//! The Data view: images of the present set, the other sets, and the ways to make one.

mod classes;
mod files;
mod present;
mod sets;
mod tab;

#[cfg(test)]
pub(super) use present::missing_set;
pub(crate) use tab::tab;
