//! What the page knows and decides. Nothing here touches the browser, so it is tested natively.

pub(crate) mod action;
pub(crate) mod agent;
pub(crate) mod choice;
pub(crate) mod fragment;
pub(crate) mod lane;
pub(crate) mod memory;
pub(crate) mod offer;
pub(crate) mod plot;
pub(crate) mod race;
mod remote;
pub(crate) mod state;
#[cfg(test)]
mod tests;
