//! Labelled images, read from bytes or made up.

#[doc(hidden)]
pub mod blob;
mod dataset;
mod error;
mod idx;
mod images;
mod pack;
mod samples;
mod store;

use derby_spec::DataSize;

pub use dataset::Dataset;
pub use error::DataError;
#[doc(hidden)]
pub use images::{Image, Images};
pub use pack::Pack;
pub use samples::Samples;
#[doc(hidden)]
pub use store::ImageStore;

/// An image has this many bytes: 28 rows of 28.
pub const PIXELS: usize = 28 * 28;

/// These data sets ship with the product, in the form that [`Plan::among`](derby_spec::Plan::among) takes.
pub const BUILT_IN: &[(&str, DataSize)] = &[("mnist", DataSize::new(60_000, 10_000, 10))];
