//! Joins the features: it holds their states, routes each action, and lays their views out.
//!
//! What spans all features is here too: links, and the work that outlasts a reload.

mod action;
mod fragment;
mod links;
mod live;
mod navigation;
mod race_view;
mod reducer;
mod replies;
mod state;
mod tabs;
#[cfg(test)]
pub(crate) mod tests;
mod view;
mod work;

#[cfg(test)]
pub(crate) use action::LinkTarget;
pub(crate) use action::{Action, FileKind};
pub(crate) use fragment::{Link, with_view};
pub(crate) use reducer::reduce;
pub(crate) use state::State;
pub(crate) use view::view;
