//! A data set from users' files. Their bytes say what each is, but for CIFAR's records and lists of names or labels,
//! which have no mark. Otherwise names only tell training from test, and give pictures their classes.
//!
//! 1. The `importer` unpacks each file and hands it to the reader of its format: `idx`, `npy`, `cifar`, `pickled_set`,
//!    `parquet`, `table` or `arff`. A reader puts its images on the `spool` and gives a `Part`. Pictures are decoded
//!    into the gallery of `pictures`. A `sheet`, which may hold labels, waits until all images are known.
//! 2. `pairing` and `pictures` give images their labels, which makes each a `Set`.
//! 3. `choice` picks the sets for training and test, `assemble` numbers their classes, and `output` writes the blob.

mod arff;
mod array;
mod assemble;
mod bounds;
mod choice;
mod cifar;
mod class_names;
mod columns;
mod error;
mod fortran;
mod idx;
mod importer;
mod label_column;
mod label_file;
mod label_rows;
mod labels;
mod layout;
mod left_out;
mod names;
mod npy;
mod options;
mod output;
mod pairing;
mod parquet;
mod part;
mod pickle;
mod pickled_set;
mod pictures;
mod pixels;
mod release_1;
mod rows;
mod selection;
mod set;
mod sheet;
mod spool;
mod summary;
mod table;
mod unpack;

pub use error::{ImportError, Switch};
pub use importer::SetImporter;
pub use names::is_named_as_picture;
pub use options::ImportOptions;
pub use output::AssembledSet;
pub use release_1::Importer;
pub use summary::{Imported, Summary};
