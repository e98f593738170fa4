//! One line on a poor result that has a plain reason, with a change to the net that mends it.
//!
//! It has no state and no actions: the advice follows from the race, and its fix is an edit like any other.

mod diagnosis;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use view::view;
