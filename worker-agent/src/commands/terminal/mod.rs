//! What several commands print for a person.

mod import;
mod output;
mod progress;
mod standings;
mod transfer;

pub(super) use self::import::import_display;
pub(super) use self::output::{note, table};
pub(super) use self::progress::RunDisplay;
pub(super) use self::standings::standings_table;
pub(super) use self::transfer::TransferDisplay;
