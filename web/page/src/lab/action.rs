//! What the user can do in the lab.

use derby_protocol::lab::Topic;

pub(crate) enum LabAction {
    /// Runs an experiment on the ticked lanes, or a split on its two.
    Measure(Topic),
    /// Chooses the lane for a split's first or second half.
    ChooseHalf(usize, String),
    Stop,
    /// Gives the user the latest experiment of a topic as a table.
    SaveCsv(Topic),
    /// Gives the user a picture of the chart with this ID.
    SaveChart(&'static str),
}
