//! What the page knows and decides. Nothing here touches the browser, so it is tested natively.

pub(crate) mod action;
pub(crate) mod agent;
pub(crate) mod chart;
pub(crate) mod choice;
pub(crate) mod csv;
pub(crate) mod draft;
pub(crate) mod drawing;
pub(crate) mod entry;
mod exporting;
mod following;
pub(crate) mod fragment;
pub(crate) mod history;
pub(crate) mod inside;
pub(crate) mod lab;
pub(crate) mod lane;
mod linking;
pub(crate) mod memory;
mod naming;
pub(crate) mod notice;
pub(crate) mod offer;
pub(crate) mod plot;
pub(crate) mod race;
mod racing;
mod remote;
pub(crate) mod replay;
mod runs;
mod script;
pub(crate) mod sets;
pub(crate) mod state;
pub(crate) mod study;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;
mod weights;
mod work;
pub(crate) mod workshop;
