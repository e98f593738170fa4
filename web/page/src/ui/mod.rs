//! Charts, form fields, formats and terms of art. Nothing here knows a feature.

pub(crate) mod axis;
pub(crate) mod chart;
pub(crate) mod chart_view;
pub(crate) mod controls;
pub(crate) mod deleted;
pub(crate) mod drawing;
pub(crate) mod fields;
pub(crate) mod focus;
pub(crate) mod format;
mod glossary;
pub(crate) mod legend;
pub(crate) mod motion;
pub(crate) mod numbers;
pub(crate) mod pad;
mod term;
pub(crate) mod tiles;
pub(crate) mod time;
pub(crate) mod tooltip;

pub(crate) use term::{label_term, term, term_for, term_with_meaning, with_terms};
