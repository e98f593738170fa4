//! A data set from users' files. Their bytes say what each is, but for CIFAR's records and lists of names, which have
//! no mark. Otherwise names only tell training from test.
//!
//! The `importer` unpacks each file and hands it to the reader of its format: `idx`, `npy`, `cifar` or `table`. Each
//! reader puts its images on the `spool` and gives a `Part`. Then `assemble` puts the parts together, and `output`
//! writes them as a blob.

mod array;
mod assemble;
mod bounds;
mod cifar;
mod class_names;
mod error;
mod idx;
mod importer;
mod layout;
mod names;
mod npy;
mod options;
mod output;
mod part;
mod pixels;
mod release_1;
mod spool;
mod summary;
mod table;

pub use error::ImportError;
pub use importer::SetImporter;
pub use options::ImportOptions;
pub use output::AssembledSet;
pub use release_1::Importer;
pub use summary::{Imported, Summary};
