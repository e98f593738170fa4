//! A data set from users' files. Their bytes say what each is; names only tell training from test.
//!
//! The `importer` unpacks each file and hands it to the reader of its format: `idx`, `npy` or `table`. Each reader
//! gives a `Part`, and `assemble` puts the parts together.

mod array;
mod assemble;
mod error;
mod idx;
mod importer;
mod names;
mod npy;
mod options;
mod part;
mod pixels;
mod summary;
mod table;

pub use error::ImportError;
pub use importer::Importer;
pub use options::ImportOptions;
pub use summary::{Imported, Summary};
