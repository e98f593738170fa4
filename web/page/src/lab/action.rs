//! What the user can do in the lab.

use derby_protocol::lab::Topic;

pub(crate) enum LabAction {
    /// Runs an experiment on the ticked lanes.
    Measure(Topic),
    Stop,
    /// Gives the user the latest experiment of a topic as a table.
    SaveCsv(Topic),
    /// Gives the user a picture of the chart with this ID.
    SaveChart(&'static str),
}
