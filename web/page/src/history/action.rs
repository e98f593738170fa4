//! What can happen in the history. A race is named by its ID.

use derby_protocol::race::RaceFile;

use crate::shell::Purpose;

pub(crate) enum HistoryAction {
    /// Gives a race a new name.
    Rename(String, String),
    /// Moves a race to the deleted ones, from where it can be restored.
    Delete(String),
    /// Brings a deleted race back.
    Restore(String),
    /// Deletes a deleted race for good.
    Erase(String),
    /// Asks for a race's events.
    Fetch(String, Purpose),
    /// A race has been read: from the database with its ID, or from a user's file without one.
    Read(Option<String>, Purpose, Result<Box<RaceFile>, String>),
    /// Shows a run that an agent has stored, with the others of its race; or with `again`, runs it again alone.
    OpenRun {
        agent: String,
        run: String,
        again: bool,
    },
    ClearOverlays,
    /// Ticks a race for the report, or takes the tick away.
    Tick(String),
    /// Chooses the report's baseline, or with an empty ID none.
    SetBaseline(String),
    /// Saves the report in the format of this extension.
    SaveReport(&'static str),
    /// Opens the ticked races as one.
    Merge,
}
