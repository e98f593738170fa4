//! What the page knows and decides. Nothing here touches the browser, so it is tested natively.

pub(crate) mod choice;
pub(crate) mod fragment;
pub(crate) mod lane;
pub(crate) mod offer;
pub(crate) mod plot;
pub(crate) mod race;
pub(crate) mod state;
#[cfg(test)]
mod tests;
