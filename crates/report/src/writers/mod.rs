//! The three formats. Each keeps users' text as text.

mod axis;
mod charts;
mod csv;
mod html;
mod markdown;
mod text;

pub(crate) use self::csv::csv;
pub(crate) use self::html::html;
pub(crate) use self::markdown::markdown;
