//! Users' files: data sets in the forms in which they are handed around, and weights as safetensors.
//!
//! It reads from streams and bytes, so the command line and the page share it.

mod import;
#[doc(hidden)]
pub mod picture;
pub mod weights;

#[doc(hidden)]
pub use import::{AssembledSet, SetImporter, Switch, is_named_as_picture};
pub use import::{ImportError, ImportOptions, Imported, Importer, Summary};
