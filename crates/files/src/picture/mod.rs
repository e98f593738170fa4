//! From a picture's file to an image of a set: upright, opaque, scaled and cropped.
//!
//! Every machine gets the same bytes. The decoders and the scaler work in whole numbers, in which their vector code
//! equals their plain code, and the scaler's weights come from arithmetic that IEEE 754 fixes.

mod decode;
mod error;
mod format;
mod handwriting;
mod jpeg;
mod preparation;
mod raster;

pub use error::PictureError;
pub(crate) use format::Format;
pub use handwriting::digit_on_paper;
pub use preparation::prepare;
pub(crate) use preparation::{Preparation, conform};
