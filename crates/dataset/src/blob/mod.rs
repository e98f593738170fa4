//! A user's data set as one blob, which is how it is stored and sent. `docs/data.md` lays its bytes out.
//!
//! A set that version 1 can hold is always written in version 1, so that it keeps its digest.

mod details;
mod header;
mod reader;
mod writer;

pub use details::Details;
pub use header::Header;
pub use reader::SetReader;
pub use writer::SetWriter;
