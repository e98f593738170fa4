//! Charts, form fields and formats. Nothing here knows a feature.

pub(crate) mod axis;
pub(crate) mod chart;
pub(crate) mod chart_view;
pub(crate) mod controls;
pub(crate) mod deleted;
pub(crate) mod fields;
pub(crate) mod focus;
pub(crate) mod format;
pub(crate) mod legend;
pub(crate) mod numbers;
pub(crate) mod tiles;
